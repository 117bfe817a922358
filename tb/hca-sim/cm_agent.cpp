#include "tb/hca-sim/cm_agent.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "tb/models/roce_frame.h"
#include "tb/sim/installation.h"

namespace tb {
namespace {

// The destination of a RoCEv2 packet for a QP1.
std::optional<cm_ip> management_destination(const Frame& frame) {
  constexpr size_t kHeadersAtMost = 128;
  const bool fits = frame.size() > CM_MAD_BYTES && frame.size() < CM_MAD_BYTES + kHeadersAtMost;
  const std::optional<roce::Packet> packet = fits ? roce::parse(frame) : std::nullopt;
  if (!packet || packet->qpn != roce::kManagementQpn) return std::nullopt;

  const roce::Ipv6 address =
      packet->ipv6 ? packet->destination_ipv6
                   : roce::make_ipv6(0, uint64_t{0xffff} << 32 | packet->destination_ip);
  cm_ip ip{};
  std::copy(address.begin(), address.end(), ip.bytes);
  return ip;
}

}  // namespace

CmAgent::CmAgent(Bench& bench, LinkServer& server)
    : bench_(bench),
      server_(server),
      listener_(listen_at(server.folder() / LINK_CM_SOCKET_FILE)),
      arrivals_(std::make_shared<std::vector<cm_wakeup>>()) {
  bench.fabric(LinkType::kRoce)
      .observe_arrivals([arrivals = arrivals_, &options = bench.options()](
                            unsigned to, const Frame& frame, bool bad_fcs) {
        const std::optional<cm_ip> ip = management_destination(frame);
        const bool is_ours = to < options.nodes && (to != 0 || !options.has_guest);
        if (ip && is_ours && !bad_fcs) arrivals->push_back({1, to, *ip});
      });
}

CmAgent::~CmAgent() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

// It sees every function. Its signals are blocked, so those from the terminal pass it by.
void CmAgent::start() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
  control_ = Descriptor(ends[0]);
  const Descriptor its_end(ends[1]);
  std::string program = installation_root() / "lib/hca-cm";
  std::string variable = LINK_VARIABLE "=" + server_.folder().string();
  const std::array<char*, 2> arguments = {program.data(), nullptr};
  const std::array<char*, 2> environment = {variable.data(), nullptr};

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, listener_.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, its_end.get(), STDOUT_FILENO);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawn(&process_, arguments[0], &files, &attributes, arguments.data(),
                                environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + program);
  server_.treat_as_kernel(process_);
}

void CmAgent::serve() {
  if (!control_) return start();
  ssize_t size = 0;
  while ((size = recv(control_.get(), &alarm_ns_, sizeof alarm_ns_, MSG_DONTWAIT)) > 0) {
  }
  if (size == 0 || errno != EAGAIN) throw std::runtime_error("the connection manager has ended");
}

// A wakeup is lost only if the agent has many still to read, after each of which it looks at the
// clock.
void CmAgent::wake(const cm_wakeup& wakeup) {
  if (!control_) start();
  send(control_.get(), &wakeup, sizeof wakeup, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void CmAgent::advance() {
  for (const cm_wakeup& arrival : *arrivals_) wake(arrival);
  arrivals_->clear();
  if (alarm_ns_ > bench_.now_ns()) return;
  alarm_ns_ = CM_NEVER;
  wake({});
}

std::optional<uint64_t> CmAgent::alarm_cycle() const {
  if (alarm_ns_ == CM_NEVER) return std::nullopt;
  return alarm_ns_ / bench_.options().cycle_ns + 1;
}

}  // namespace tb

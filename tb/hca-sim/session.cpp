#include "tb/hca-sim/session.h"

#include <poll.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>

#include "tb/hca-sim/cm_agent.h"
#include "tb/hca-sim/command.h"
#include "tb/hca-sim/guest.h"
#include "tb/hca-sim/link_server.h"
#include "tb/hca-sim/opensm.h"
#include "tb/hca-sim/peer.h"
#include "tb/sim/subnet.h"

namespace tb {
namespace {

using Clock = LinkServer::Clock;
using std::chrono::nanoseconds;
using namespace std::chrono_literals;

constexpr nanoseconds kQuietBeforeJump = 50ms;
constexpr nanoseconds kLongestWait = 500ms;
constexpr nanoseconds kWaitingReportLife = 2s;
constexpr nanoseconds kReactionTime = 1ms;
constexpr unsigned kAlarmSpeed = 16;  // Times the wall clock.
constexpr unsigned kShortSkipCycles = 8;
constexpr unsigned kStepsPerPoll = 4;

// Each open device takes up to three descriptors here.
void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class Session {
 public:
  Session(Bench& bench, WireSocket* wire, GdbServer* gdb)
      : bench_(bench), wire_(wire), gdb_(gdb), server_(bench), agent_(bench, server_) {
    prepare_environment(server_.folder());
  }

  // The wire loses nothing by chance meanwhile.
  void start_subnet(unsigned node, bool with_manager) {
    bench_.run_until("the InfiniBand links to train",
                     [&] { return bench_.subnet().all_links_up(); });
    if (!with_manager) return;
    Fabric& fabric = bench_.fabric(LinkType::kInfiniband);
    fabric.set_loss(0);
    const OpenSm& manager = manager_.emplace(bench_.node(node).name(), server_.folder());
    while (!manager.subnet_is_up()) take_turn();
    fabric.set_loss(bench_.options().loss);
  }

  int run(const CommandLine& line) {
    if (!line.peer.empty()) peer_.emplace(line.peer);
    if (line.bench.has_guest) guest_.emplace(bench_);
    const Command& command = command_.emplace(guest_ ? guest_->launcher(line) : line.command);
    if (guest_) guest_->launched();
    raise_descriptor_limit();  // Only now, so that the command keeps its own.
    for (;; take_turn()) {
      if (const std::optional<int> status = command.exit_status()) return *status;
    }
  }

 private:
  void take_turn() {
    const bool quiet = bench_.quiet();
    const nanoseconds may_wait = !quiet   ? run_hardware()
                                 : guest_ ? follow_wall_clock()
                                          : pass_idle_time();
    server_.advance();
    agent_.advance();
    if (gdb_ != nullptr) gdb_->report_stop();
    serve_inputs(may_wait);
  }

  // Takes a few steps, or else returns how long it is too early for the next. Skipping a link's
  // delay takes no wall time, and would leave behind a program that is just reacting to a write.
  nanoseconds run_hardware() {
    for (unsigned step = 0; step < kStepsPerPoll && !bench_.quiet(); step++) {
      const std::optional<uint64_t> next = bench_.next_cycle();
      if (!next) bench_.give_up("nothing is left that could happen");
      const nanoseconds too_early = server_.last_write() + kReactionTime - Clock::now();
      if (*next > bench_.cycle() + kShortSkipCycles && too_early > 0ns) return too_early;
      bench_.step(std::min(*next + 1, server_.next_wake_cycle().value_or(UINT64_MAX)));
    }
    quiet_since_ = Clock::now();
    return 0ns;
  }

  // Jumps to the next deadline, or else returns how long it is too early for that.
  nanoseconds pass_idle_time() {
    const nanoseconds quiet = Clock::now() - quiet_since_;
    const std::optional<uint64_t> sleeper = server_.next_wake_cycle();
    const std::optional<uint64_t> timer = bench_.next_cycle();
    const std::optional<uint64_t> alarm = agent_.alarm_cycle();
    if (!sleeper && !timer && !alarm) {
      check_for_deadlock(quiet);
      return kLongestWait;
    }

    // Timers may also go on for ever, as when a peer is never ready to receive.
    if (!sleeper) check_for_deadlock(Clock::now() - std::max(started_, server_.last_write()));

    const uint64_t end = std::min({sleeper.value_or(UINT64_MAX), timer ? *timer + 1 : UINT64_MAX,
                                   alarm.value_or(UINT64_MAX)});
    const nanoseconds jump((std::max(end, bench_.cycle()) - bench_.cycle()) *
                           bench_.options().cycle_ns);
    const bool has_peer = wire_ != nullptr && wire_->connected();
    // The connection manager's timers wait for programs, which live by the wall clock.
    const nanoseconds needed = std::max({sleeper ? 0ns : kQuietBeforeJump, has_peer ? jump : 0ns,
                                         end == alarm ? jump / kAlarmSpeed : 0ns});
    if (quiet < needed) {
      bench_.flush();
      return std::min(needed - quiet, kLongestWait);
    }
    bench_.step(end);
    quiet_since_ = Clock::now();
    return 0ns;
  }

  // A guest never stays quiet for long, so idle time passes as it comes. Returns how long it is
  // until the next deadline.
  nanoseconds follow_wall_clock() {
    const uint64_t cycle_ns = bench_.options().cycle_ns;
    const std::optional<uint64_t> timer = bench_.next_cycle();
    const uint64_t deadline =
        std::min({server_.next_wake_cycle().value_or(UINT64_MAX), timer ? *timer + 1 : UINT64_MAX,
                  agent_.alarm_cycle().value_or(UINT64_MAX)});
    const Clock::time_point then = std::exchange(quiet_since_, Clock::now());
    bench_.step(std::min(deadline, bench_.cycle() + (quiet_since_ - then) / 1ns / cycle_ns));
    const uint64_t cycles_left = deadline - std::min(deadline, bench_.cycle());
    return nanoseconds(std::min<uint64_t>(cycles_left, kLongestWait / 1ns / cycle_ns) * cycle_ns);
  }

  void check_for_deadlock(nanoseconds quiet) {
    const std::chrono::seconds patience(bench_.options().patience_seconds);
    bench_.flush();
    if (wire_ != nullptr || gdb_ != nullptr || patience == 0s || quiet < patience) return;
    const std::string programs = server_.waiting_since(Clock::now() - kWaitingReportLife);
    if (programs.empty()) return;
    const Waiting waiting(bench_, "a completion for " + programs);
    bench_.give_up("the adapters have delivered nothing for " + std::to_string(patience.count()) +
                   " s (patience.seconds)");
  }

  void serve_inputs(nanoseconds timeout) {
    enum { kCommand, kWire, kGdb, kAgent, kManager, kPeer, kGuest, kFirstOfServer };
    files_.assign(
        {{command_ ? command_->descriptor() : -1, POLLIN, 0}, {-1, POLLIN, 0}, {-1, POLLIN, 0}});
    files_.push_back({agent_.descriptor(), POLLIN, 0});
    files_.push_back({manager_ ? manager_->descriptor() : -1, POLLIN, 0});
    files_.push_back({peer_ ? peer_->descriptor() : -1, POLLIN, 0});
    files_.push_back({guest_ ? guest_->descriptor() : -1, POLLIN, 0});
    if (gdb_ != nullptr) files_[kGdb].fd = gdb_->descriptor();
    if (wire_ != nullptr) files_[kWire].fd = wire_->descriptor();
    if (wire_ != nullptr && wire_->backlogged()) files_[kWire].events |= POLLOUT;
    server_.add_descriptors(files_);

    const timespec limit = {0, timeout.count()};
    if (ppoll(files_.data(), files_.size(), &limit, nullptr) <= 0) return;
    if (guest_ && timeout > 0ns && bench_.quiet()) follow_wall_clock();
    if (command_ && files_[kCommand].revents != 0) command_->serve();
    if (command_ && command_->exit_status()) return;
    if (manager_ && files_[kManager].revents != 0) manager_->serve();
    if (wire_ != nullptr && files_[kWire].revents != 0) wire_->poll(bench_.cycle());
    if (gdb_ != nullptr && files_[kGdb].revents != 0) gdb_->serve();
    if (peer_ && files_[kPeer].revents != 0) peer_->serve();
    if (guest_ && files_[kGuest].revents != 0) guest_->serve();
    if (files_[kAgent].revents != 0) agent_.serve();
    server_.serve(&files_[kFirstOfServer]);
  }

  Bench& bench_;
  WireSocket* wire_;
  GdbServer* gdb_;
  LinkServer server_;
  CmAgent agent_;
  std::optional<OpenSm> manager_;
  std::optional<Peer> peer_;
  std::optional<Guest> guest_;
  std::optional<Command> command_;
  std::vector<pollfd> files_;
  const Clock::time_point started_ = Clock::now();
  Clock::time_point quiet_since_ = started_;
};

}  // namespace

int run_session(Bench& bench, const CommandLine& line, WireSocket* wire, GdbServer* gdb) {
  Session session(bench, wire, gdb);
  const std::vector<unsigned> members = bench.options().nodes_on(LinkType::kInfiniband);
  if (!members.empty()) {
    const bool is_guests = line.bench.has_guest && members.front() == 0 && !line.external_sm;
    session.start_subnet(members[is_guests ? 1 : 0], !line.external_sm);
  }
  return session.run(line);
}

}  // namespace tb

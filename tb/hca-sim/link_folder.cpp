#include "tb/hca-sim/link_folder.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <fstream>

namespace tb {
namespace {

// TMPDIR, if a socket's address and LD_PRELOAD can both hold a path below it.
std::string temporary_root() {
  constexpr size_t kLongest = sizeof(sockaddr_un::sun_path) - sizeof "/hca-sim.XXXXXX/socket";
  const char* variable = std::getenv("TMPDIR");
  const std::string root = variable != nullptr ? variable : "";
  const bool usable = root.rfind('/', 0) == 0 && root.size() <= kLongest &&
                      root.find_first_of(" :") == std::string::npos;
  return usable ? root : "/tmp";
}

}  // namespace

LinkFolder::Temporary::Temporary() {
  std::string pattern = temporary_root() + "/hca-sim.XXXXXX";
  checked(mkdtemp(pattern.data()) != nullptr ? 0 : -1, "make a folder in " + temporary_root());
  path = pattern;
}

LinkFolder::Temporary::~Temporary() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

Descriptor listen_at(const std::filesystem::path& path) {
  const std::string action = "listen at " + path.string();
  Descriptor listener(
      checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), action));
  sockaddr_un address{AF_UNIX, {}};
  path.string().copy(address.sun_path, sizeof address.sun_path - 1);
  checked(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), action);
  checked(listen(listener.get(), SOMAXCONN), action);
  return listener;
}

LinkFolder::LinkFolder(const BenchOptions& options)
    : listener_(listen_at(path() / LINK_SOCKET_FILE)) {
  const std::string action = "set up " + path().string();
  std::ofstream(path() / "board_id") << "OpenHCA-" << options.profile << '\n';

  link_state initial = {0, LINK_VERSION, options.nodes, options.vfs, 0, options.has_guest};
  for (const unsigned node : options.nodes_on(LinkType::kInfiniband))
    initial.infiniband |= 1U << node;
  const Descriptor file(checked(
      open((path() / LINK_STATE_FILE).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR),
      action));
  checked(write(file.get(), &initial, sizeof initial), action);
  void* mapped = mmap(nullptr, sizeof initial, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  checked(mapped == MAP_FAILED ? -1 : 0, action);
  state_ = static_cast<link_state*>(mapped);
}

LinkFolder::~LinkFolder() { munmap(state_, sizeof *state_); }

}  // namespace tb

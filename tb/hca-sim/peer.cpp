#include "tb/hca-sim/peer.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

namespace tb {

Peer::Peer(const std::string& script) : process_(checked(fork(), "start the peer's script")) {
  if (process_ == 0) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execl("/bin/sh", "sh", "-c", script.c_str(), nullptr);
    _exit(EXIT_FAILURE);
  }
  ended_ = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, process_, 0)));
}

Peer::~Peer() {
  kill(-process_, SIGKILL);
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

// It is not reaped yet, so that its number still names its group.
void Peer::serve() {
  siginfo_t end{};
  waitid(P_PID, process_, &end, WEXITED | WNOWAIT);
  ended_ = Descriptor();
  if (end.si_status == 0) return;
  std::cerr << "hca-sim: the peer's script has ended with "
            << (end.si_code == CLD_EXITED ? "status " : "signal ") << end.si_status << '\n';
}

}  // namespace tb

// hca-sim's COMMAND when there is a guest: starts QEMU, and stands in for the user's command, whose
// streams, signals and exit status it passes on.
//
//   hca-guest-launcher INSTALLATION SHARE PROXY-FD QTEST-FD VFS GDB-PORT [COMMAND...]
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <regex>
#include <set>
#include <sstream>
#include <thread>
#include <vector>

#include "sw/link/protocol.h"
#include "tb/guest/channel.h"
#include "tb/hca-sim/descriptor.h"

namespace guest {
namespace {

namespace fs = std::filesystem;
using tb::checked;

constexpr int kSignalledStatus = 128;

// With more threads than one, QEMU loses accesses while another processor waits for the device.
constexpr const char* kMachine =
    "qemu-system-x86_64 -machine q35,memory-backend=ram,hpet=off -accel tcg,thread=single -cpu max "
    "-m 1G -object memory-backend-memfd,id=ram,size=1G,share=on -nodefaults -nic none -display "
    "none "
    "-no-reboot -serial stdio -device virtio-serial-pci";

// The tick is periodic, as in machine.py. Linux must handle AER itself, and GDB needs fixed
// addresses.
constexpr const char* kKernelOptions =
    "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check nolapic_timer "
    "nohz=off highres=off tsc=reliable pcie_ports=native nokaslr log_buf_len=4M";

// The guest's time stamp counter is this computer's. A busy one spoils the kernel's own
// measurement, and perftest gives no report without a clock that agrees with that counter.
uint64_t counter_kilohertz() {
#ifdef __x86_64__
  using Clock = std::chrono::steady_clock;
  for (;;) {
    const auto before = Clock::now();
    const uint64_t first = __builtin_ia32_rdtsc();
    const auto start = Clock::now();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const auto end = Clock::now();
    const uint64_t ticks = __builtin_ia32_rdtsc() - first;
    if ((start - before) + (Clock::now() - end) < (end - start) / 1000) {
      return ticks * 1000 / ((end - start) / std::chrono::microseconds(1));
    }
  }
#else
  throw std::runtime_error("the guest needs an x86-64 computer");
#endif
}

struct Options {
  fs::path installation, share;
  std::string proxy, qtest, vfs, gdb_port;
  std::vector<std::string> command;
};

// One of the guest's virtio ports.
struct Port {
  Port() {
    checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make a socket");
    fcntl(ours(), F_SETFD, FD_CLOEXEC);
  }
  [[nodiscard]] int ours() const { return ends[0]; }
  [[nodiscard]] int qemus() const { return ends[1]; }

  std::array<int, 2> ends{};
};

std::vector<std::string> qemu_command(const Options& options, const Port& control,
                                      const Port& input) {
  std::vector<std::string> words;
  std::istringstream machine(kMachine);
  for (std::string word; machine >> word;) words.push_back(word);
  const auto add = [&](const std::string& option, const std::string& value) {
    words.insert(words.end(), {option, value});
  };
  const auto add_port = [&](const std::string& number, const Port& port) {
    add("-chardev", "socket,id=port" + number + ",fd=" + std::to_string(port.qemus()));
    add("-device", "virtserialport,chardev=port" + number + ",nr=" + number);
  };
  const auto add_folder = [&](const std::string& tag, const std::string& path, bool writable) {
    add("-virtfs", "local,security_model=none,multidevs=remap,mount_tag=" + tag +
                       (writable ? "" : ",readonly=on") +
                       ",path=" + std::regex_replace(path, std::regex(","), ",,"));
  };

  add("-kernel", options.installation / "guest/vmlinux");
  add("-initrd", options.installation / "guest/shared-root.cpio");
  add("-append", kKernelOptions + (" tsc_early_khz=" + std::to_string(counter_kilohertz())) +
                     " hca_vfs=" + options.vfs);
  add("-device", "x-pci-proxy-dev,id=bridge,fd=" + options.proxy);
  add("-chardev", "socket,id=interrupts,fd=" + options.qtest);
  add("-object", "qtest,id=qtest0,chardev=interrupts,log=none");
  add_port("1", control);
  add_port("2", input);
  add_folder("root", "/", false);
  add_folder("installation", options.installation, false);
  add_folder("share", options.share, true);
  if (options.gdb_port != "0") add("-gdb", "tcp:127.0.0.1:" + options.gdb_port);
  return words;
}

// In a session of its own, so that the terminal's signals pass it by. Its console is an output.
pid_t start_qemu(std::vector<std::string> words) {
  const pid_t process = checked(fork(), "start QEMU");
  if (process != 0) return process;
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  unsetenv("LD_PRELOAD");
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  std::perror("hca-sim: cannot run qemu-system-x86_64");
  _exit(EXIT_FAILURE);
}

// While it lives, keys go to the guest as they are typed.
class Terminal {
 public:
  static bool is_there() {
    return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
  }
  static void send_size(int port) {
    winsize size{};
    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    send(port, Kind::kTerminal, std::string(reinterpret_cast<char*>(&size), sizeof size));
  }

  Terminal() {
    tcgetattr(STDIN_FILENO, &before_);
    termios raw = before_;
    cfmakeraw(&raw);
    raw.c_oflag = before_.c_oflag;  // The simulator's own messages share it.
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  }
  ~Terminal() { tcsetattr(STDIN_FILENO, TCSADRAIN, &before_); }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

 private:
  termios before_{};
};

void describe_command(const Options& options, int port) {
  static const std::set<std::string> kOfThisComputer = {"LD_PRELOAD", LINK_VARIABLE, "TMPDIR",
                                                        "XDG_RUNTIME_DIR"};
  std::error_code removed;
  send(port, Kind::kShare, options.share);
  send(port, Kind::kFolder, fs::current_path(removed));
  for (char** each = environ; *each != nullptr; each++) {
    const std::string variable = *each;
    if (kOfThisComputer.count(variable.substr(0, variable.find('='))) == 0) {
      send(port, Kind::kVariable, variable);
    }
  }
  for (const std::string& word : options.command) send(port, Kind::kWord, word);
  if (options.command.empty()) send(port, Kind::kWord, "bash");
  if (Terminal::is_there()) Terminal::send_size(port);
  send(port, Kind::kStart);
}

void pass_input(int port) {
  for (std::string data = " "; !data.empty();) {
    data = read_some(STDIN_FILENO);
    if (!send(port, Kind::kInput, data)) return;
  }
}

int catch_signals() {
  sigset_t caught;
  sigemptyset(&caught);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGWINCH}) {
    sigaddset(&caught, number);
  }
  sigprocmask(SIG_BLOCK, &caught, nullptr);
  return checked(signalfd(-1, &caught, SFD_CLOEXEC), "catch signals");
}

// A signal ends a guest that is still booting. So does a second one of a kind, since a guest that
// hangs would otherwise never end.
int relay(const Options& options, int control, int input) {
  std::array<pollfd, 2> files = {{{control, POLLIN, 0}, {catch_signals(), POLLIN, 0}}};
  std::optional<Terminal> terminal;
  std::set<int> passed;
  bool is_ready = false;
  for (;;) {
    poll(files.data(), files.size(), -1);
    signalfd_siginfo signal{};
    if (files[1].revents != 0 && read(files[1].fd, &signal, sizeof signal) > 0) {
      const auto number = static_cast<int>(signal.ssi_signo);
      if (number == SIGWINCH) {
        if (terminal) Terminal::send_size(control);
      } else if (is_ready && number != SIGPIPE && passed.insert(number).second) {
        send(control, Kind::kSignal, std::to_string(number));
      } else {
        return kSignalledStatus + number;
      }
    }
    if (files[0].revents == 0) continue;
    const std::optional<Frame> frame = receive(control);
    if (!frame) throw std::runtime_error("the guest has stopped before its command ended");
    if (frame->kind == Kind::kStatus) return std::stoi(frame->data);
    if (frame->kind == Kind::kOutput) write_all(STDOUT_FILENO, frame->data);
    if (frame->kind == Kind::kError) write_all(STDERR_FILENO, frame->data);
    if (frame->kind == Kind::kReady && !std::exchange(is_ready, true)) {
      describe_command(options, control);
      if (Terminal::is_there()) terminal.emplace();
      std::thread(pass_input, input).detach();
    }
  }
}

int launch(const Options& options) {
  const Port control;
  const Port input;
  const pid_t qemu = start_qemu(qemu_command(options, control, input));
  close(control.qemus());
  close(input.qemus());
  const int status = relay(options, control.ours(), input.ours());
  kill(qemu, SIGKILL);
  waitpid(qemu, nullptr, 0);
  return status;
}

}  // namespace
}  // namespace guest

int main(int argc, char** argv) {
  constexpr int kFirstWord = 7;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    if (argc < kFirstWord) throw std::invalid_argument("only hca-sim runs this");
    return guest::launch(
        {argv[1], argv[2], argv[3], argv[4], argv[5], argv[6], {argv + kFirstWord, argv + argc}});
  } catch (const std::exception& error) {
    std::cerr << "hca-sim: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}

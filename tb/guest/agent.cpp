// The first process of hca-sim's guest, once that is set up: runs the command that the launcher
// describes, and passes on its streams and its end.
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/mount.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <thread>
#include <vector>

#include "tb/guest/channel.h"
#include "tb/hca-sim/descriptor.h"

namespace guest {
namespace {

using tb::checked;

constexpr int kSignalledStatus = 128;

struct Command {
  std::string folder;
  std::vector<std::string> words;
  std::optional<winsize> terminal;
};

struct Running {
  pid_t process = 0;
  int input = -1, output = -1, error = -1;
};

winsize size_in(const Frame& frame) {
  winsize size{};
  frame.data.copy(reinterpret_cast<char*>(&size), sizeof size);
  return size;
}

// Also takes on its environment, with what the guest adds to that.
Command receive_command(int control) {
  const std::string path = std::getenv("PATH");
  Command command;
  for (;;) {
    const std::optional<Frame> frame = receive(control);
    if (!frame) throw std::runtime_error("the launcher has gone");
    const std::string& text = frame->data;
    if (frame->kind == Kind::kStart) break;
    if (frame->kind == Kind::kFolder) command.folder = text;
    if (frame->kind == Kind::kWord) command.words.push_back(text);
    if (frame->kind == Kind::kTerminal) command.terminal = size_in(*frame);
    if (frame->kind == Kind::kVariable) putenv(strdup(text.c_str()));
    if (frame->kind == Kind::kShare) {
      std::filesystem::create_directories(text);
      checked(mount("share", text.c_str(), "9p", 0, "trans=virtio,cache=mmap,msize=512000"),
              "mount " + text);
    }
  }
  setenv("PATH", ("/run/hca/guest/bin:" + (std::getenv("PATH") + (":" + path))).c_str(), 1);
  setenv("LD_PRELOAD", "/run/hca/lib/libhca-uverbs.so", 1);
  return command;
}

[[noreturn]] void become(Command command) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::vector<char*> arguments;
  arguments.reserve(command.words.size() + 1);
  for (std::string& word : command.words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  if (chdir(command.folder.c_str()) != 0) std::perror("hca-sim: the guest starts in /");
  execvp(arguments[0], arguments.data());
  std::perror(("hca-sim: cannot run " + command.words[0]).c_str());
  _exit(EXIT_FAILURE);
}

Running start(const Command& command) {
  Running running;
  if (command.terminal) {
    running.process =
        checked(forkpty(&running.input, nullptr, nullptr, &*command.terminal), "fork");
    if (running.process == 0) become(command);
    running.output = running.input;
    return running;
  }
  std::array<std::array<int, 2>, 3> pipes{};
  for (auto& ends : pipes) checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  const std::array<int, 3> theirs = {pipes[0][0], pipes[1][1], pipes[2][1]};
  running = {checked(fork(), "fork"), pipes[0][1], pipes[1][0], pipes[2][0]};
  if (running.process == 0) {
    setsid();
    for (int stream = 0; stream < 3; stream++) dup2(theirs.at(stream), stream);
    become(command);
  }
  for (const int file : theirs) close(file);
  return running;
}

void pass_input(int port, Running running) {
  std::optional<Frame> frame;
  while ((frame = receive(port)) && !frame->data.empty() && write_all(running.input, frame->data)) {
  }
  if (running.input != running.output) close(running.input);
}

// Orphans are reaped too.
std::optional<int> reap(pid_t command) {
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended != command) continue;
    return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalledStatus + WTERMSIG(status);
  }
  return std::nullopt;
}

void obey(const Frame& frame, const Running& running) {
  const winsize size = size_in(frame);
  if (frame.kind == Kind::kSignal) kill(running.process, std::stoi(frame.data));
  if (frame.kind == Kind::kTerminal) ioctl(running.input, TIOCSWINSZ, &size);
}

// Once the command has ended, all that it left behind is stopped, and the last output goes out.
int supervise(int control, int children, const Running& running) {
  enum { kOutput, kError, kControl, kChildren };
  std::array<pollfd, 4> files = {{{running.output, POLLIN, 0},
                                  {running.error, POLLIN, 0},
                                  {control, POLLIN, 0},
                                  {children, POLLIN, 0}}};
  std::optional<int> status;
  while (poll(files.data(), status ? size_t{kControl} : files.size(), status ? 0 : -1) > 0 ||
         !status) {
    for (const int stream : {kOutput, kError}) {
      if (files.at(stream).revents == 0) continue;
      const std::string data = read_some(files.at(stream).fd);
      if (data.empty()) files.at(stream).fd = -1;
      send(control, stream == kOutput ? Kind::kOutput : Kind::kError, data);
    }
    if (status) continue;
    if (files[kControl].revents != 0) {
      if (const std::optional<Frame> frame = receive(control)) obey(*frame, running);
    }
    if (files[kChildren].revents != 0) {
      read_some(children);
      status = reap(running.process);
      if (status) kill(-1, SIGSTOP);
    }
  }
  return *status;
}

void serve() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  const int children = checked(signalfd(-1, &signals, SFD_CLOEXEC), "catch signals");
  sigaddset(&signals, SIGPIPE);
  sigprocmask(SIG_BLOCK, &signals, nullptr);

  const int control = checked(open("/dev/control", O_RDWR | O_CLOEXEC), "open /dev/control");
  const int input = checked(open("/dev/command-input", O_RDONLY | O_CLOEXEC), "open its input");
  send(control, Kind::kReady);
  const Running running = start(receive_command(control));
  std::thread(pass_input, input, running).detach();
  const int status = supervise(control, children, running);
  sync();
  send(control, Kind::kStatus, std::to_string(status));
  pause();
}

}  // namespace
}  // namespace guest

int main() {
  try {
    guest::serve();
  } catch (const std::exception& error) {
    std::cerr << "hca-sim: in the guest: " << error.what() << '\n';
  }
  return EXIT_FAILURE;
}

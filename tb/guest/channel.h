// What passes between the launcher and its agent in the guest, over two virtio ports: `input` for
// COMMAND's standard input, which may stall, and `control` for the rest.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace guest {

enum class Kind : uint32_t {
  // To the agent. All before kStart describe the command.
  kShare,     // Where to mount the folder that may be written.
  kFolder,    // Where to run.
  kVariable,  // NAME=VALUE
  kWord,
  kTerminal,  // A struct winsize: it runs on a terminal. Also later, when that changes size.
  kStart,
  kSignal,  // Its number, in decimal.
  kInput,   // Empty at the end.
  // To the launcher.
  kReady,
  kOutput,
  kError,
  kStatus,  // As a shell gives it, in decimal.
};

struct Frame {
  Kind kind;
  std::string data;
};

// These block. They fail once the other end has gone.
bool write_all(int file, const std::string& data);
bool send(int port, Kind kind, const std::string& data = "");
std::optional<Frame> receive(int port);

std::string read_some(int file);  // Empty at its end.

}  // namespace guest

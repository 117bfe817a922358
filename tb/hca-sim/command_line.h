#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tb/sim/options.h"

namespace tb {

struct CommandLine {
  BenchOptions bench;
  bool external_sm = false;
  bool nodes_given = false;
  bool vfs_given = false;
  bool loss_given = false;
  std::set<std::string> keys_given;  // To --set.
  std::string workload;
  std::string wire;
  std::optional<uint16_t> gdb_port;
  std::optional<uint16_t> guest_gdb_port;
  std::string peer;
  std::vector<std::string> command;
};

// Nothing if it has printed the help or the version. Throws std::invalid_argument for a wrong call.
std::optional<CommandLine> parse_command_line(int argc, char** argv);

}  // namespace tb

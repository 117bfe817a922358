#include "tb/hca-sim/command_line.h"

#include <getopt.h>

#include <algorithm>
#include <climits>
#include <iomanip>
#include <iostream>
#include <set>
#include <sstream>
#include <stdexcept>

#include "tb/sim/installation.h"

namespace tb {
namespace {

struct Option {
  const char* name;
  const char* operand;  // Null for none.
  const char* help;
  void (*apply)(CommandLine& line, const std::string& value);  // Null for --help and --version.
};

void set_key(CommandLine& line, const std::string& setting) {
  const size_t equals = setting.find('=');
  if (equals == std::string::npos) {
    throw std::invalid_argument("--set takes KEY=VALUE, not '" + setting + "'");
  }
  line.bench.set(setting.substr(0, equals), setting.substr(equals + 1));
  line.keys_given.insert(setting.substr(0, equals));
}

void set_links(CommandLine& line, const std::string& list) {
  std::istringstream links(list + ',');
  line.bench.links.clear();
  for (std::string link; std::getline(links, link, ',');) {
    if (link != "roce" && link != "ib") {
      throw std::invalid_argument("--link takes roce or ib, not '" + link + "'");
    }
    line.bench.links.push_back(link == "ib" ? LinkType::kInfiniband : LinkType::kRoce);
  }
}

using Value = const std::string&;
const std::vector<Option> kOptions = {
    {"nodes", "N", "adapters on the fabric, 1 to 16 (default 2)",
     [](CommandLine& line, Value value) {
       line.bench.nodes = parse_integer("--nodes", value, 1, Fabric::kMaxNodes);
     }},
    {"profile", "NAME", "hardware profile (default card)",
     [](CommandLine& line, Value value) { line.bench.profile = value; }},
    {"link", "roce|ib", "link type (default roce), or a list with each node's", set_links},
    {"external-sm", nullptr, "leave the InfiniBand subnet to a manager that COMMAND runs",
     [](CommandLine& line, Value) { line.external_sm = true; }},
    {"vfs", "N", "VFs enabled on each adapter (default 0; 1 in the demonstration)",
     [](CommandLine& line, Value value) {
       line.bench.vfs = parse_integer("--vfs", value, 0, UINT16_MAX);
       line.vfs_given = true;
     }},
    {"firmware", "IMAGE", "the image that each adapter starts with",
     [](CommandLine& line, Value value) { line.bench.firmware = value; }},
    {"flash", "FILE", "keep node 0's flash in FILE; a new one holds that image",
     [](CommandLine& line, Value value) { line.bench.flash = value; }},
    {"cold-boot", nullptr, "boot through ROM and flash instead of preloading RAM",
     [](CommandLine& line, Value) { line.bench.cold_boot = true; }},
    {"console", "FILE", "write what node 0's UART sends",
     [](CommandLine& line, Value value) { line.bench.console = value; }},
    {"gdb", "PORT", "GDB server for node 0's firmware, on loopback",
     [](CommandLine& line, Value value) {
       line.gdb_port = parse_integer("--gdb", value, 1, UINT16_MAX);
     }},
    {"seed", "N", "random seed (default 1)",
     [](CommandLine& line, Value value) {
       line.bench.seed = parse_integer("--seed", value, 0, UINT64_MAX);
     }},
    {"loss", "P", "chance, 0 to 1, of losing each packet",
     [](CommandLine& line, Value value) {
       line.bench.loss = parse_real("--loss", value, 0, 1);
       line.loss_given = true;
     }},
    {"fault", "RULE", "harm chosen packets, as below; may be repeated",
     [](CommandLine& line, Value value) { line.bench.wire.faults.emplace_back(value); }},
    {"set", "KEY=VALUE", "change the bench; the keys are below", set_key},
    {"workload", "FILE", "run the flows in FILE, in place of a COMMAND, and print CSV",
     [](CommandLine& line, Value value) { line.workload = value; }},
    {"pcap", "FILE", "capture every packet as it enters the wire",
     [](CommandLine& line, Value value) { line.bench.pcap = value; }},
    {"wave", "FILE", "write an FST waveform",
     [](CommandLine& line, Value value) { line.bench.wave = value; }},
    {"trace", "FILE", "write a readable log of TLPs",
     [](CommandLine& line, Value value) { line.bench.trace = value; }},
    {"wire", "SOCKET", "listen there as one more Ethernet port (QEMU's -netdev stream)",
     [](CommandLine& line, Value value) { line.wire = value; }},
    {"guest", nullptr, "run COMMAND, or a shell, in a Linux guest that owns node 0",
     [](CommandLine& line, Value) { line.bench.has_guest = true; }},
    {"guest-gdb", "PORT", "GDB server for the guest's kernel, on loopback",
     [](CommandLine& line, Value value) {
       line.guest_gdb_port = parse_integer("--guest-gdb", value, 1, UINT16_MAX);
     }},
    {"peer", "SCRIPT", "run SCRIPT beside the guest, with the other nodes as its devices",
     [](CommandLine& line, Value value) { line.peer = value; }},
    {"board", "PORT", "simulate only the host, of the ecpix5-sriov board on that serial port",
     [](CommandLine& line, Value value) { line.bench.board = value; }},
    {"help", nullptr, "print this", nullptr},
    {"version", nullptr, "print the version", nullptr},
};

void print_help() {
  std::cout << "usage: hca-sim [options] [-- COMMAND...]\n\n"
               "Boots simulated adapters and runs COMMAND with them as its RDMA devices: hca0,\n"
               "hca0v0, hca1 and so on. Without a command it runs a demonstration.\n\n";
  for (const Option& option : kOptions) {
    const std::string operand = option.operand != nullptr ? option.operand : "";
    std::cout << "  --" << std::left << std::setw(24) << option.name + (" " + operand)
              << option.help << '\n';
  }
  std::cout << '\n' << kFaultHelp;
  std::cout << "\nKeys of --set, with their defaults:\n"
            << BenchOptions().describe_keys() << "\nProfiles:";
  for (const std::string& name : profile_names()) std::cout << ' ' << name;
  std::cout << '\n';
}

// A board has its own firmware, flash, clock and cable.
void adapt_to_board(CommandLine& line, const std::set<std::string>& given) {
  static const std::set<std::string> kOfTheHost = {"board", "profile", "seed",
                                                   "set",   "trace",   "vfs"};
  for (const std::string& name : given) {
    if (kOfTheHost.count(name) == 0) throw std::invalid_argument("--board excludes --" + name);
  }
  if (line.command.empty()) {
    throw std::invalid_argument("--board needs a COMMAND, such as `hca info hca0`");
  }
  if (given.count("profile") == 0) line.bench.profile = "small";
}

void check_links(CommandLine& line, const std::set<std::string>& given) {
  const size_t links = line.bench.links.size();
  if (links > 1 && links <= Fabric::kMaxNodes && given.count("nodes") == 0)
    line.bench.nodes = links;
  if (links > 1 && links != line.bench.nodes) {
    throw std::invalid_argument("--link names " + std::to_string(links) + " links for " +
                                std::to_string(line.bench.nodes) + " nodes");
  }
  const bool runs_programs = !line.command.empty() || line.bench.has_guest;
  if (line.external_sm && (!runs_programs || line.bench.nodes_on(LinkType::kInfiniband).empty())) {
    throw std::invalid_argument("--external-sm needs --link ib, and a COMMAND that runs a manager");
  }
  if (!line.wire.empty() && line.bench.nodes_on(LinkType::kRoce).empty()) {
    throw std::invalid_argument("--wire is an Ethernet port, and no node is on roce");
  }
}

void adapt_to_guest(CommandLine& line, const std::set<std::string>& given) {
  for (const std::string name : {"guest-gdb", "peer"}) {
    if (given.count(name) != 0 && !line.bench.has_guest) {
      throw std::invalid_argument("--" + name + " needs --guest");
    }
  }
  if (!line.bench.has_guest) return;
  if (!line.workload.empty()) throw std::invalid_argument("--workload excludes --guest");
  if (!line.external_sm && line.bench.nodes_on(LinkType::kInfiniband) == std::vector{0U}) {
    throw std::invalid_argument(
        "OpenSM needs another InfiniBand node than the guest's; or give "
        "--external-sm, and run it in the guest");
  }
  // A kernel may poll a register for as long as it likes.
  if (line.keys_given.count("patience.cycles") == 0) line.bench.patience_cycles = UINT64_MAX;
}

std::vector<option> getopt_table() {
  std::vector<option> table(kOptions.size() + 1);
  std::transform(kOptions.begin(), kOptions.end(), table.begin(), [](const Option& each) {
    const int distinct = CHAR_MAX + 1 + static_cast<int>(&each - kOptions.data());
    return option{each.name, each.operand != nullptr ? required_argument : no_argument, nullptr,
                  distinct};
  });
  return table;
}

}  // namespace

std::optional<CommandLine> parse_command_line(int argc, char** argv) {
  const std::vector<option> table = getopt_table();
  CommandLine line;
  std::set<std::string> given;
  for (int index = 0, at = optind;; at = optind) {
    const int found = getopt_long(argc, argv, "+:", table.data(), &index);
    const std::string word = at < argc ? argv[at] : "--";
    if (found == -1 && word == "--") break;
    if (found == -1)
      throw std::invalid_argument("'" + word + "' is no option; put -- before COMMAND");
    if (found == '?') throw std::invalid_argument("unknown option '" + word + "'");
    if (found == ':' || (optarg != nullptr && (*optarg == '\0' || optarg == std::string("--")))) {
      throw std::invalid_argument(word + " needs a value");
    }

    const Option& option = kOptions.at(index);
    const std::string name = option.name;
    if (name == "help") print_help();
    if (name == "version") std::cout << "hca-sim " HCA_VERSION "\n";
    if (name == "help" || name == "version") return std::nullopt;
    option.apply(line, optarg != nullptr ? optarg : "");
    given.insert(name);
  }
  line.command.assign(argv + optind, argv + argc);
  if (!line.bench.board.empty()) adapt_to_board(line, given);
  check_links(line, given);
  adapt_to_guest(line, given);
  line.nodes_given = given.count("nodes") != 0 || line.bench.links.size() > 1;
  if (!line.workload.empty() && !line.command.empty()) {
    throw std::invalid_argument("--workload excludes a COMMAND");
  }
  return line;
}

}  // namespace tb

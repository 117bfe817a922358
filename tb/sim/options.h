// What a Bench is made from. The defaults are the reference bench.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tb/models/axi_port.h"
#include "tb/models/enumeration.h"
#include "tb/models/fabric.h"
#include "tb/models/numbers.h"
#include "tb/models/root_complex.h"

namespace tb {

struct SubnetConfig {
  bool managed = true;         // The bench itself brings it up.
  bool always_switch = false;  // Two nodes are otherwise back to back.
  unsigned switch_blocks = 512;
  unsigned lanes = 0;  // 0 for the packet interface. The rest apply only with lanes.
  unsigned skew_bits = 0;
  unsigned swapped = 0;
  double bit_errors = 0;
};

struct BenchOptions {
  static inline std::string default_profile = "card";     // A test program sets its own,
  static inline LinkType default_link = LinkType::kRoce;  // and this.

  std::string profile = default_profile;
  unsigned nodes = 2;
  std::vector<LinkType> links = {default_link};  // Of each node, or one for all.
  unsigned vfs = 0;                              // Enabled on each adapter.
  uint64_t seed = 1;
  double loss = 0;
  std::string firmware;    // An image, if not the profile's own.
  std::string flash;       // A file that keeps node 0's flash. A new flash holds that image.
  bool cold_boot = false;  // Through ROM and flash, in place of preloading RAM.
  std::string console;     // A file for what node 0's UART sends.
  std::string board;       // The serial port of a board, which is then the only node.
  std::string pcap;        // Files to write, if named.
  std::string wave;
  std::string trace;

  uint64_t cycle_ns = 4;
  double gigabits = 0;     // 0 stands for 100 Gb/s on a 512-bit datapath, and in proportion.
  RootComplexConfig pcie;  // The bench fills in the width and the seed of each,
  AxiConfig axi;           // which has the memory latency of `pcie`,
  FabricConfig wire;       // and here also the nodes, cycle, rate and loss.
  SubnetConfig subnet;
  EnumerationOptions enumeration;
  bool enumerate = true;    // If not, the adapters are left as reset leaves them.
  bool has_guest = false;   // Node 0 is left so, for a host that sets it up as it likes.
  bool push_wqes = true;    // Whether drivers may use the push window.
  bool strict_host = true;  // Whether breaking a rule of PCIe or AXI ends the run.

  // A wait ends in a Hang after this many clocked cycles with no write to host memory.
  uint64_t patience_cycles = 1'000'000;
  // The same for outside programs that wait on idle adapters, in wall time; 0 for never.
  uint64_t patience_seconds = 60;

  [[nodiscard]] LinkType link(unsigned node) const { return links.at(node % links.size()); }
  [[nodiscard]] std::vector<unsigned> nodes_on(LinkType type) const;

  // Sets a key of `hca-sim --set`. Throws std::invalid_argument with the cause.
  BenchOptions& set(const std::string& key, const std::string& value);
  // Adds random stalls on every port, and splits and reorders the answers to reads.
  BenchOptions& stress();

  // A line for each key, with its value here and its meaning.
  [[nodiscard]] std::string describe_keys() const;
};

}  // namespace tb

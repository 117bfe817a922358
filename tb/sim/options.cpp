#include "tb/sim/options.h"

#include <iomanip>
#include <sstream>
#include <stdexcept>
#include <type_traits>

namespace tb {
namespace {

// Calls `key(name, field, least, most, meaning)` for each key of --set.
template <typename Options, typename Visitor>
void for_each_key(Options& o, Visitor key) {
  key("cycle_ns", o.cycle_ns, 1, 1000, "the adapters' clock period");
  key("wire.gigabits", o.gigabits, 0, 10000, "line rate; 0 for 100 per 512 bits of datapath");
  key("wire.delay_ns", o.wire.delay_ns, 0, 1e9, "from one port to another");
  key("wire.stall", o.wire.stall, 0, 0.99, "chance that a MAC pauses in a cycle");
  auto& queues = o.wire.queues;
  key("switch.buffer_bytes", queues.buffer_bytes, 0, 1e9,
      "at each Ethernet output; 0 for no limit");
  key("switch.ecn", queues.ecn, 0, 1, "whether it marks what leaves a long queue");
  key("switch.ecn_least_bytes", queues.ecn_least_bytes, 0, 1e9, "it marks nothing up to here,");
  key("switch.ecn_most_bytes", queues.ecn_most_bytes, 0, 1e9, "everything beyond here,");
  key("switch.ecn_chance", queues.ecn_chance, 0, 1, "and up to this part in between");
  key("switch.pfc", queues.pfc, 0, 1, "whether it sends and obeys pauses");
  key("switch.pfc_bytes", queues.pfc_bytes, 1, 1e9, "of one input's data, before it pauses that");
  key("switch.priority", queues.priority, 0, 7, "that pauses are for");
  key("ib.switch", o.subnet.always_switch, 0, 1, "whether even two nodes have a switch");
  key("ib.switch_blocks", o.subnet.switch_blocks, 128, 2048, "its buffer for each VL, of 64 bytes");
  key("ib.flow_loss", o.wire.flow_loss, 0, 0.99, "chance of losing each flow-control packet");
  key("ib.lanes", o.subnet.lanes, 0, 4, "1 or 4 of 8b/10b; 0 for the packet interface");
  key("ib.skew_bits", o.subnet.skew_bits, 0, 60, "from the first lane to the last");
  key("ib.swapped", o.subnet.swapped, 0, 15, "a bit for each lane whose pair is crossed");
  key("ib.bit_errors", o.subnet.bit_errors, 0, 0.01, "chance that a lane flips each bit");
  key("pcie.delay_ns", o.pcie.link_delay_ns, 0, 10000, "each way");
  key("pcie.mps", o.pcie.max_payload, 128, 4096, "Max Payload Size");
  key("pcie.mrrs", o.pcie.max_read_request, 128, 4096, "Max Read Request Size");
  key("pcie.tags", o.pcie.tags, 32, 256, "32, or 256 with Extended Tag");
  key("pcie.posted_headers", o.pcie.posted_headers, 1, 127, "the host's credits for writes");
  key("pcie.posted_data", o.pcie.posted_data, 8, 2047, "and for their data, of 16 bytes each");
  key("pcie.read_headers", o.pcie.non_posted_headers, 1, 127, "the host's credits for reads");
  key("pcie.stall", o.pcie.stall_chance, 0, 0.99, "chance that the link pauses in a cycle");
  key("pcie.split", o.pcie.split_chance, 0, 1, "chance of a completion ending at each 64 bytes");
  key("pcie.reorder_ns", o.pcie.reorder_ns, 0, 10000, "completions are late by up to this");
  key("pcie.ari", o.enumeration.ari_forwarding, 0, 1, "whether the root port supports ARI");
  key("axi.delay_ns", o.axi.delay_ns, 0, 10000, "each way");
  key("axi.stall", o.axi.stall_chance, 0, 0.99, "chance that a channel pauses in a cycle");
  key("axi.reorder_ns", o.axi.reorder_ns, 0, 10000,
      "bursts are late by up to this, and interleave");
  key("memory.latency_ns", o.pcie.memory_latency_ns, 0, 10000, "of a read of host memory");
  key("driver.push", o.push_wqes, 0, 1, "whether WQEs are pushed with their doorbell");
  key("patience.cycles", o.patience_cycles, 1, 1e15, "busy with no progress before a run ends");
  key("patience.seconds", o.patience_seconds, 0, 1e6,
      "COMMAND may wait on idle adapters; 0 for ever");
}

}  // namespace

BenchOptions& BenchOptions::set(const std::string& key, const std::string& value) {
  bool known = false;
  for_each_key(*this, [&](const char* name, auto& field, double least, double most, const char*) {
    using Field = std::remove_reference_t<decltype(field)>;
    if (key != name) return;
    known = true;
    if constexpr (std::is_floating_point_v<Field>) {
      field = parse_real(key, value, least, most);
    } else {
      field = static_cast<Field>(
          parse_integer(key, value, static_cast<uint64_t>(least), static_cast<uint64_t>(most)));
    }
  });
  if (!known) throw std::invalid_argument("the bench has no setting '" + key + "'");
  return *this;
}

std::vector<unsigned> BenchOptions::nodes_on(LinkType type) const {
  std::vector<unsigned> found;
  for (unsigned node = 0; node < nodes; node++) {
    if (link(node) == type) found.push_back(node);
  }
  return found;
}

BenchOptions& BenchOptions::stress() {
  wire.stall = 0.1;
  pcie.stall_chance = 0.2;
  pcie.split_chance = 0.5;
  pcie.reorder_ns = 400;
  axi.stall_chance = 0.2;
  axi.reorder_ns = 400;
  return *this;
}

std::string BenchOptions::describe_keys() const {
  std::ostringstream text;
  for_each_key(*this, [&](const char* name, auto value, double, double, const char* meaning) {
    std::ostringstream setting;
    setting << name << '=' << value;
    text << "  " << std::left << std::setw(31) << setting.str() << meaning << '\n';
  });
  return text.str();
}

}  // namespace tb

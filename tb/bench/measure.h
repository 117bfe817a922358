// The measurements of `make bench` and of the demonstration. Each sets up its own queues, and
// throws if a request fails or delivers a wrong byte.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "tb/bench/rate.h"

namespace tb {

// Cycles from the adapter taking a config read to its answer leaving. A VF is needed for two.
struct ConfigLatency {
  double flip_flops = 0;
  std::optional<double> sram;
  std::optional<double> firmware;
};
ConfigLatency measure_config_latency(Bench& bench);

// Of a 64-byte WRITE with warm TLBs, from the doorbell to the last byte in memory.
struct Latency {
  double total_ns;
  double adapter_cycles;  // What is left without the delays of the buses, memory and the wire.
};
Latency measure_latency(Function& requester, Function& responder, bool is_inline = true);

// Empty SENDs at a steady rate, to a receiver whose handler takes no time: on each interrupt it
// empties its CQ and arms it again.
struct Interrupts {
  double per_thousand;   // Completions.
  double mean_delay_ns;  // From posting a SEND to handling its completion.
};
Interrupts measure_interrupts(Function& sender, Function& receiver,
                              const hca_cq_moderation& moderation, uint64_t interval_ns);

// Long WRITEs both ways at once between each two functions, to load the simulator. They are posted
// at once, and are enough for `cycles`.
class FullLoad {
 public:
  FullLoad(const std::vector<Function*>& functions, uint64_t cycles);
  uint64_t run();  // Gives the cycles for which the first function's adapter was clocked.
  void check() const;

 private:
  struct Pair {
    Pair(Function& a, Function& b, size_t messages);
    Connection link;
    Buffer from_a, from_b, to_a, to_b;
  };

  Function& first_;
  size_t messages_;
  std::deque<Pair> pairs_;
};

// Cycles of that load for each second of CPU time.
double measure_simulation_speed(const std::vector<Function*>& functions, uint64_t cycles);

}  // namespace tb

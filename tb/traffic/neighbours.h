// What a VF's traffic suffers beside another VF of its adapter that behaves badly.
#pragma once

#include <string>
#include <vector>

#include "tb/sim/bench.h"

namespace tb {

// "none" comes first.
std::vector<std::string> neighbour_names();

struct VictimRun {
  uint64_t bulk_ns;
  size_t short_messages;
};

struct VictimResult {
  double gigabits;     // Of 4 KiB WRITEs.
  bool competes;       // The neighbour always has data to send the same way.
  uint64_t median_ns;  // Of one 64-byte WRITE at a time, from posting to completion.
  uint64_t p99_ns;
  uint64_t misdeeds;  // Its packets, and the rounds of its loop.

  [[nodiscard]] double fair_gigabits(const VictimResult& alone) const {
    return competes ? alone.gigabits / 2 : alone.gigabits;
  }
};

// Makes a bench of its own, on Ethernet.
VictimResult suffer(BenchOptions options, const std::string& neighbour, const VictimRun& run);

}  // namespace tb

// Four nodes write to a fifth, through a switch with 1 MB at each output and PFC.
#pragma once

#include <vector>

#include "tb/sim/bench.h"

namespace tb {

struct Incast {
  struct Sample {
    uint64_t end_ns;
    uint64_t longest_queue;
    std::vector<double> gigabits;
  };
  std::vector<Sample> samples;  // From the start,
  uint64_t dropped = 0;         // like this. The rest is of the measured time.
  std::vector<double> gigabits;
  double limit_gigabits = 0;
  uint64_t longest_queue = 0;
  uint64_t pauses = 0;
};

Incast run_incast(BenchOptions options, bool ecn);

}  // namespace tb

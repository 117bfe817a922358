#pragma once

#include "tb/bench/report.h"

namespace tb {

// The simulator's own speed and memory, from 2 to 16 nodes. Call it first: memory that the process
// has already had would not show.
void add_simulator(Report& report, BenchOptions options);

}  // namespace tb

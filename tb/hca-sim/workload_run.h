#pragma once

#include "tb/hca-sim/command_line.h"
#include "tb/hca-sim/workload_file.h"

namespace tb {

// The bench that the file needs. The command line's settings come before the file's.
BenchOptions workload_options(const CommandLine& line, const WorkloadFile& file);

// Writes the CSV of docs/workloads.md to standard output. Throws if a request fails or a byte is
// wrong.
void run_workload(Bench& bench, const WorkloadFile& file);

}  // namespace tb

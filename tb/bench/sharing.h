// The figures of docs/sharing.md.
#pragma once

#include "tb/bench/report.h"

namespace tb {

// Also writes what sharing.gnuplot draws.
void add_sharing(Report& report, const BenchOptions& options, const std::string& plot_path);

}  // namespace tb

#pragma once

#include "tb/bench/report.h"

namespace tb {

// 64-byte WRITEs on `qps` QPs that are all busy, spread evenly over `vfs` VFs at each end.
void add_many_qps(Report& report, BenchOptions options, unsigned vfs, unsigned qps);

}  // namespace tb

#include "tb/bench/simulator.h"

#include <sys/resource.h>

#include <algorithm>

#include "tb/bench/measure.h"

namespace tb {
namespace {

// Whatever else the computer does can only slow a run, so the fastest of many short ones counts.
constexpr unsigned kRuns = 16;
constexpr uint64_t kCycles = 12500;

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

double speed_with(Bench& bench, unsigned loaded) {
  std::deque<Function> functions;
  std::vector<Function*> list(loaded);
  for (unsigned node = 0; node < loaded; node++) list[node] = &functions.emplace_back(bench, node);
  double fastest = 0;
  for (unsigned run = 0; run < kRuns; run++) {
    fastest = std::max(fastest, measure_simulation_speed(list, kCycles));
  }
  return fastest;
}

}  // namespace

void add_simulator(Report& report, BenchOptions options) {
  Report::heading("The simulator, in CPU time");
  for (options.nodes = 2; options.nodes <= Fabric::kMaxNodes; options.nodes *= 2) {
    Bench bench(options);
    const bool is_pair = options.nodes == 2;
    const std::string nodes = std::to_string(options.nodes);
    const std::string suffix = is_pair ? "" : "_" + nodes;
    report.add("simulation_speed" + suffix, nodes + " loaded nodes",
               speed_with(bench, options.nodes), "cycles/s",
               {is_pair ? Target::kAtLeast : Target::kNone, 50000});
    report.add("peak_memory" + suffix, "  peak memory", peak_megabytes(), "MB");
    if (options.nodes == Fabric::kMaxNodes) {
      report.add("simulation_speed_idle", "2 loaded nodes and 14 idle ones", speed_with(bench, 2),
                 "cycles/s");
    }
  }
}

}  // namespace tb

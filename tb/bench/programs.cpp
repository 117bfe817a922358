#include "tb/bench/programs.h"

#include <fstream>
#include <map>
#include <sstream>

#include "tb/sim/installation.h"
#include "tb/sim/spawn.h"

namespace tb {
namespace {

namespace fs = std::filesystem;

void run(const std::vector<std::string>& words, const fs::path& output) {
  if (!run_program(words, output)) throw std::runtime_error(words.front() + " has failed");
}

// The rest of the first line that starts so.
std::string line_after(const std::string& start, const fs::path& path) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.compare(0, start.size(), start) == 0) return line.substr(start.size());
  }
  throw std::runtime_error(path.string() + " has no line that starts with '" + start + "'");
}

// What the host does for one cycle of the whole bench.
struct Work {
  double instructions, cache_misses;
};

// The caches are those of the computer that docs/performance.md names, down to its second level.
Work count_work(const std::string& profile, unsigned nodes, const fs::path& folder) {
  const fs::path counts = folder / ("callgrind-" + std::to_string(nodes) + ".out");
  const fs::path printed = folder / "callgrind-cycles.txt";
  run({"valgrind", "--log-file=" + (folder / "callgrind.log").string(), "--tool=callgrind",
       "--instr-atstart=no", "--cache-sim=yes", "--I1=32768,8,64", "--D1=49152,12,64",
       "--LL=1048576,16,64", "--callgrind-out-file=" + counts.string(),
       installation_root() / "bench/instructions", profile, std::to_string(nodes)},
      printed);
  const double cycles = std::stod(line_after("", printed));
  std::istringstream events(line_after("events:", counts));
  std::istringstream totals(line_after("totals:", counts));
  std::map<std::string, double> total;
  for (std::string event; events >> event;) totals >> total[event];
  return {total.at("Ir") / cycles,
          (total.at("ILmr") + total.at("DLmr") + total.at("DLmw")) / cycles};
}

}  // namespace

void add_instructions(Report& report, const std::string& profile, const fs::path& folder) {
  constexpr unsigned kMost = Fabric::kMaxNodes;
  const Work pair = count_work(profile, 2, folder);
  report.add("simulation_instructions", "Host instructions, 2 loaded nodes", pair.instructions,
             "a cycle", {Target::kAtMost, 76100});
  report.add("simulation_cache_misses", "  misses of a 1 MiB cache, a node", pair.cache_misses / 2,
             "a cycle");
  const Work most = count_work(profile, kMost, folder);
  const std::string nodes = std::to_string(kMost);
  report.add("simulation_instructions_" + nodes, "Host instructions, " + nodes + " loaded nodes",
             most.instructions, "a cycle", {Target::kAtMost, pair.instructions * kMost / 2});
  report.add("simulation_cache_misses_" + nodes, "  misses of a 1 MiB cache, a node",
             most.cache_misses / kMost, "a cycle");
}

void add_rfdts(Report& report, const std::string& profile, const fs::path& folder) {
  Report::heading("RFDTS, 64-byte records");
  const fs::path table = folder / "rfdts-posts.csv";
  run({installation_root() / "bin/hca-sim", "--profile", profile, "--", "rfdts", "bench", "--only",
       "posts", "--csv", table},
      "/dev/null");
  const std::string row = line_after("posts,batched,64,", table);
  report.add("rfdts_latency", "From source to handler", std::stod(row) / 1e3, "us",
             {Target::kAtMost, 1.2});
  report.add("rfdts_rate", "Rate", std::stod(row.substr(row.find(',') + 1)) / 1e6, "million/s",
             {Target::kAtLeast, 30});
}

void draw(const std::string& name, const fs::path& folder) {
  run({"gnuplot", "-c", "tb/bench/" + name + ".gnuplot", folder / (name + ".txt")},
      folder / (name + ".svg"));
}

}  // namespace tb

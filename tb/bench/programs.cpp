#include "tb/bench/programs.h"

#include <fstream>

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

}  // namespace

void add_instructions(Report& report, const std::string& profile, const fs::path& folder) {
  const fs::path counts = folder / "callgrind.out";
  const fs::path cycles = folder / "callgrind-cycles.txt";
  run({"valgrind", "-q", "--tool=callgrind", "--instr-atstart=no",
       "--callgrind-out-file=" + counts.string(), installation_root() / "bench/instructions",
       profile},
      cycles);
  report.add("simulation_instructions", "Host instructions, 2 loaded nodes",
             std::stod(line_after("totals:", counts)) / std::stod(line_after("", cycles)),
             "a cycle", {Target::kAtMost, 76100});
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

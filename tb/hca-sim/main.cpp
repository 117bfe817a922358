// hca-sim: runs a command, a workload or a demonstration against simulated adapters.
#include <cstdlib>
#include <iostream>

#include "tb/hca-sim/command_line.h"
#include "tb/hca-sim/demo.h"
#include "tb/hca-sim/session.h"
#include "tb/hca-sim/workload_run.h"
#include "tb/sim/installation.h"
#include "tb/sim/rdma.h"

namespace {

constexpr int kExitUsage = 2;
constexpr uint64_t kWindowBelow4GiB = 0xc0000000;

void report_faults(tb::Bench& bench) {
  for (const tb::LinkType type : {tb::LinkType::kRoce, tb::LinkType::kInfiniband}) {
    if (bench.options().nodes_on(type).empty()) continue;
    for (const auto& [rule, counted, hit] : bench.fabric(type).faults().tallies()) {
      std::cerr << "hca-sim: fault " << rule.text << " hit " << hit << " of " << counted
                << " packets\n";
    }
  }
}

int run_without_command(const tb::CommandLine& line) {
  if (!line.wire.empty()) throw std::invalid_argument("--wire needs a COMMAND, such as `sleep 60`");
  if (line.gdb_port) throw std::invalid_argument("--gdb needs a COMMAND, such as `bash`");
  int status = EXIT_SUCCESS;
  tb::Function::on_teardown_failure = [&status](const std::string& message) {
    std::cerr << "hca-sim: " << message << '\n';
    status = EXIT_FAILURE;
  };
  std::optional<tb::WorkloadFile> file;
  if (!line.workload.empty()) file = tb::read_workload(line.workload);
  tb::Bench bench(file ? tb::workload_options(line, *file) : tb::demo_options(line));
  file ? tb::run_workload(bench, *file) : tb::run_demo(bench, line);
  bench.flush();
  report_faults(bench);
  return status;
}

int run_command(const tb::CommandLine& line) {
  tb::BenchOptions options = line.bench;
  // Reading a dump, lspci takes a BAR's upper half for one more region unless it is zero.
  options.enumeration.prefetchable_window = kWindowBelow4GiB;
  options.subnet.managed = false;
  if (options.has_guest) tb::prepare_guest_files();
  tb::Bench bench(options);
  std::optional<tb::WireSocket> wire;
  if (!line.wire.empty()) wire.emplace(bench.fabric(tb::LinkType::kRoce), line.wire);
  std::optional<tb::GdbServer> gdb;
  if (line.gdb_port) gdb.emplace(bench, *line.gdb_port);
  const int status = tb::run_session(bench, line, wire ? &*wire : nullptr, gdb ? &*gdb : nullptr);
  bench.flush();
  report_faults(bench);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::optional<tb::CommandLine> line = tb::parse_command_line(argc, argv);
    if (!line) return EXIT_SUCCESS;
    const bool runs_programs = !line->command.empty() || line->bench.has_guest;
    return runs_programs ? run_command(*line) : run_without_command(*line);
  } catch (const std::invalid_argument& error) {
    std::cerr << "hca-sim: " << error.what() << "\nSee `hca-sim --help`.\n";
    return kExitUsage;
  } catch (const std::exception& error) {
    std::cerr << "hca-sim: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}

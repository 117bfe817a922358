#include "tb/hca-sim/workload_run.h"

#include <iomanip>
#include <iostream>

#include "tb/traffic/traffic.h"

namespace tb {
namespace {

using Device = WorkloadFile::Device;

// Opens each function once.
class Functions {
 public:
  explicit Functions(Bench& bench) : bench_(bench) {}

  Function& operator[](const Device& device) {
    return open_.try_emplace({device.node, device.function}, bench_, device.node, device.function)
        .first->second;
  }

 private:
  Bench& bench_;
  std::map<std::pair<unsigned, unsigned>, Function> open_;
};

// What happened at each node's port of the Ethernet switch since the last call.
class PortMeter {
 public:
  std::vector<EthernetSwitch::Statistics> take(Bench& bench, Traffic& traffic) {
    const EthernetSwitch* queues = bench.fabric(LinkType::kRoce).queues();
    std::vector<EthernetSwitch::Statistics> ports(bench.options().nodes);
    for (unsigned node = 0; queues != nullptr && node < ports.size(); node++) {
      const EthernetSwitch::Statistics now = queues->statistics(node);
      const EthernetSwitch::Statistics was = std::exchange(totals_[node], now);
      ports[node] = {traffic.take_longest_queue(node), now.dropped - was.dropped,
                     now.marked - was.marked, now.pauses_sent - was.pauses_sent};
    }
    return ports;
  }

 private:
  EthernetSwitch::Statistics totals_[Fabric::kMaxNodes];
};

void print_latency(const FlowTally& tally, unsigned percentile) {
  std::cout << ',';
  if (!tally.latencies_ns.empty()) std::cout << tally.latency_ns(percentile);
}

}  // namespace

BenchOptions workload_options(const CommandLine& line, const WorkloadFile& file) {
  BenchOptions options = line.bench;
  for (const auto& [key, value] : file.settings) {
    if (line.keys_given.count(key) == 0) options.set(key, value);
  }
  if (!line.nodes_given) options.nodes = std::max(options.nodes, file.nodes);
  if (!line.vfs_given) options.vfs = file.vfs;
  if (options.nodes < file.nodes || options.vfs < file.vfs) {
    throw std::invalid_argument("the workload needs --nodes " + std::to_string(file.nodes) +
                                " and --vfs " + std::to_string(file.vfs) + ", or more");
  }
  for (const WorkloadFile::NamedFlow& flow : file.flows) {
    if (options.link(flow.from.node) != options.link(flow.to.node)) {
      throw std::invalid_argument("the ends of " + flow.name + " are on different links");
    }
  }
  return options;
}

void run_workload(Bench& bench, const WorkloadFile& file) {
  Functions functions(bench);
  for (const WorkloadFile::Share& wanted : file.shares) {
    change_share(functions[{wanted.device.node, 0}], wanted.device.function, [&](hca_share& share) {
      if (wanted.weight) share.weight = *wanted.weight;
      if (wanted.megabits) share.megabits = *wanted.megabits;
    });
  }
  Traffic traffic(bench);
  for (const auto& flow : file.flows)
    traffic.add(functions[flow.from], functions[flow.to], flow.shape);

  std::cout << "flow,from,to,start_us,end_us,messages,bytes,gigabits,median_ns,p99_ns,"
               "queue_bytes,drops,marks,pauses\n"
            << std::fixed << std::setprecision(3);
  PortMeter meter;
  traffic.start();
  for (uint64_t start_ns = 0; start_ns < file.duration_ns; start_ns += file.interval_ns) {
    const uint64_t ns = std::min(file.interval_ns, file.duration_ns - start_ns);
    const std::vector<FlowTally> tallies = traffic.run_for(ns);
    const auto ports = meter.take(bench, traffic);
    for (size_t i = 0; i < tallies.size(); i++) {
      const WorkloadFile::NamedFlow& flow = file.flows[i];
      std::cout << flow.name << ',' << functions[flow.from].name() << ','
                << functions[flow.to].name() << ',' << start_ns / kMicrosecond << ','
                << (start_ns + ns) / kMicrosecond << ',' << tallies[i].latencies_ns.size() << ','
                << tallies[i].bytes << ',' << tallies[i].gigabits(ns);
      print_latency(tallies[i], 50);
      print_latency(tallies[i], 99);
      unsigned source = flow.from.node, sink = flow.to.node;
      if (flow.shape.op == HCA_WQE_OP_READ) std::swap(source, sink);
      const auto& out = ports[sink];
      if (source == sink) {
        std::cout << ",0,0,0,0\n";
      } else {
        std::cout << ',' << out.queued_bytes << ',' << out.dropped << ',' << out.marked << ','
                  << ports[source].pauses_sent << '\n';
      }
    }
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  }
  traffic.finish();
}

}  // namespace tb

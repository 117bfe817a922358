#include "tb/hca-sim/demo.h"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <numeric>

#include "tb/bench/measure.h"
#include "tb/sim/installation.h"
#include "tb/sim/rdma.h"

namespace tb {
namespace {

constexpr double kDefaultLoss = 0.05;
constexpr std::array<size_t, 7> kSizes = {1, 64, 1000, 1024, 4097, 10001, 20000};
constexpr size_t kTotalBytes = 40000;
constexpr unsigned kMtu = 1024;

// Messages of every size, back to back and unaligned, between buffers of random bytes.
void exchange(Connection& link, Buffer& local, Buffer& remote, hca_wqe_op op) {
  local.randomize();
  remote.randomize();
  const Buffer& source = op == HCA_WQE_OP_READ ? remote : local;
  const Buffer& sink = op == HCA_WQE_OP_READ ? local : remote;
  std::vector<uint8_t> expected = sink.bytes();
  size_t at = 0;
  for (const size_t size : kSizes) {
    if (op == HCA_WQE_OP_SEND) link.b.receive(remote.part(at, size));
    link.a.post(op, {local.part(at, size)}, remote.part(at, size));
    std::copy_n(source.data() + at, size, expected.data() + at);
    at += size;
  }
  link.a.send_cq().wait_ok(kSizes.size());
  if (op == HCA_WQE_OP_SEND) link.b.recv_cq().wait_ok(kSizes.size());
  if (sink.bytes() != expected || !sink.guards_intact()) {
    throw std::runtime_error(std::string(operation_name(op)) + " delivered wrong bytes");
  }
}

void show_transfers(Function& a, Function& b, double loss) {
  Fabric& fabric = a.bench().fabric();
  QpOptions options;
  options.mtu = kMtu;
  Connection link(a, b, options);
  Buffer local(a, kTotalBytes, /*offset=*/3);
  Buffer remote(b, kTotalBytes, /*offset=*/4001);

  for (const double chance : {0.0, loss}) {
    fabric.set_loss(chance);
    std::printf("\n%s to %s, losing %g%% of packets:\n", a.name().c_str(), b.name().c_str(),
                100 * chance);
    for (const hca_wqe_op op : {HCA_WQE_OP_WRITE, HCA_WQE_OP_READ, HCA_WQE_OP_SEND}) {
      const Fabric::Statistics before = fabric.statistics();
      exchange(link, local, remote, op);
      std::printf("  %-5s  %zu messages, %zu bytes, all equal; %lu of %lu frames lost\n",
                  operation_name(op), kSizes.size(),
                  std::accumulate(kSizes.begin(), kSizes.end(), size_t{0}),
                  fabric.statistics().lost - before.lost,
                  fabric.statistics().frames - before.frames);
    }
  }
  fabric.set_loss(0);
}

void show_config_latency(Bench& bench) {
  const ConfigLatency config = measure_config_latency(bench);
  std::printf("  Config read, flip-flops   %8.0f cycles\n", config.flip_flops);
  if (config.sram && config.firmware) {
    std::printf("  Config read, SRAM         %8.0f cycles\n", *config.sram);
    std::printf("  Config read, firmware     %8.0f cycles\n", *config.firmware);
  }
}

void show_figures(Function& a, Function& b) {
  const BenchOptions& options = a.bench().options();
  std::printf("\nMeasured in this run, at a nominal %g MHz with a %g Gb/s wire:\n",
              1000 / static_cast<double>(options.cycle_ns), options.gigabits);

  if (!a.bench().on_axi()) show_config_latency(a.bench());

  const size_t long_messages = std::max(4U, options.pcie.data_bytes / 2);
  for (const hca_wqe_op op : {HCA_WQE_OP_WRITE, HCA_WQE_OP_READ, HCA_WQE_OP_SEND}) {
    const Rate rate = measure_rate(a, b, {op, kLongMessageBytes, long_messages, /*batch=*/4});
    std::printf(
        "  Goodput, 64 KiB %-5s     %8.2f Gb/s, start-up included (the wire's limit is %.2f)\n",
        operation_name(op), rate.overall_gigabits, wire_limit_gigabits(options));
  }
  const Rate rate = measure_rate(a, b, {HCA_WQE_OP_WRITE, kShortMessageBytes, /*messages=*/512});
  std::printf("  Message rate, 64 B WRITE  %8.2f million a second (%.1f cycles each)\n",
              rate.millions_a_second, rate.cycles_per_message);
  std::printf("  Latency, 64 B WRITE       %8.0f ns one way, from doorbell to memory\n",
              measure_latency(a, b).total_ns);
  std::printf("  Simulation speed          %8.0f cycles a second of CPU time, under load\n",
              measure_simulation_speed({&a, &b}, /*cycles=*/20000));
}

}  // namespace

BenchOptions demo_options(const CommandLine& line) {
  BenchOptions options = line.bench;
  options.loss = 0;
  if (!line.vfs_given) options.vfs = std::min(1U, load_profile(options.profile, false).max_vfs);
  if (options.pcap.empty()) {
    std::error_code read_only;
    const std::filesystem::path reports = installation_root() / "reports";
    if (source_tree()) std::filesystem::create_directory(reports, read_only);
    options.pcap = access(reports.c_str(), W_OK) == 0 ? reports / "demo.pcap" : "hca-demo.pcap";
  }
  return options;
}

void run_demo(Bench& bench, const CommandLine& line) {
  const BenchOptions& options = bench.options();
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (unsigned number = 0; number < options.nodes; number++) {
    const Node& node = bench.node(number);
    std::printf("%s (%s) booted ", node.name().c_str(), options.profile.c_str());
    if (bench.on_axi()) {
      std::printf("on AXI");
    } else {
      std::printf("and enumerated as %04x:%04x", node.pci.pf.vendor_id, node.pci.pf.device_id);
    }
    std::printf(", with %zu of %u VFs enabled\n", node.pci.vfs.size(), node.pci.total_vfs);
  }
  {
    Function a(bench, 0, std::min(1U, options.vfs));
    Function b(bench, options.nodes_on(options.link(0)).back(), options.vfs);
    show_transfers(a, b, line.loss_given ? line.bench.loss : kDefaultLoss);
    show_figures(a, b);
  }
  bench.flush();
  std::printf("\nEvery packet is in %s\n", options.pcap.c_str());
}

}  // namespace tb

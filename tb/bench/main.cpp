// Measures the reference bench, prints each figure beside its target and writes them as JSON.
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>

#include "tb/bench/measure.h"
#include "tb/bench/offload.h"
#include "tb/bench/report.h"
#include "tb/bench/sharing.h"
#include "tb/sim/installation.h"

namespace tb {
namespace {

void add_goodput(Report& report, Function& a, Function& b, const std::string& prefix = "",
                 double target_percent = 90) {
  const double limit = wire_limit_gigabits(a.bench().options());
  report.add(prefix + "wire_limit", "Wire limit", limit, "Gb/s");
  for (const auto& [op, key] : {std::pair<hca_wqe_op, std::string>{HCA_WQE_OP_WRITE, "write_64k"},
                                {HCA_WQE_OP_READ, "read_64k"},
                                {HCA_WQE_OP_SEND, "send_64k"}}) {
    const Rate rate = measure_rate(a, b, {op, kLongMessageBytes, /*messages=*/256});
    report.add(prefix + key, std::string("64 KiB ") + operation_name(op), rate.gigabits, "Gb/s");
    report.add(prefix + key + "_of_limit", "  of the wire limit", 100 * rate.gigabits / limit, "%",
               {Target::kAtLeast, target_percent});
  }
}

void add_short_messages(Report& report, Function& a, Function& b) {
  Load load = {HCA_WQE_OP_WRITE, kShortMessageBytes, /*messages=*/2048};
  report.add("write_64", "64-byte WRITE, 32 to a doorbell",
             measure_rate(a, b, load).cycles_per_message, "cycles", {Target::kAtMost, 16});
  load.doorbell_each = true;
  report.add("write_64_single", "64-byte WRITE, a doorbell each",
             measure_rate(a, b, load).cycles_per_message, "cycles", {Target::kAtMost, 16});

  const Latency latency = measure_latency(a, b);
  report.add("latency", "One-way latency, 64-byte inline WRITE", latency.total_ns, "ns");
  report.add("latency_in_adapters", "  inside the two adapters", latency.adapter_cycles, "cycles",
             {Target::kAtMost, 100});
}

void add_config_latency(Report& report, Bench& bench) {
  const ConfigLatency config = measure_config_latency(bench);
  report.add("config_flip_flops", "Config read from flip-flops", config.flip_flops, "cycles",
             {Target::kAtMost, 4});
  report.add("config_sram", "Config read from SRAM", config.sram.value(), "cycles",
             {Target::kAtMost, 8});
  report.add("config_firmware", "Config read from idle firmware", config.firmware.value(), "cycles",
             {Target::kAtMost, 500});
}

void add_moderation(Report& report, Function& a, Function& b) {
  for (const auto& [load, interval_ns] :
       {std::pair<std::string, uint64_t>{"low", 100'000}, {"high", 100}}) {
    double unmoderated_ns = 0;
    for (const std::string mode : {"off", "fixed", "adaptive"}) {
      hca_cq_moderation moderation{};
      moderation.count = 128;
      moderation.microseconds = mode == "off" ? 0 : 20;
      moderation.adaptive = mode == "adaptive" ? 1 : 0;
      const Interrupts result = measure_interrupts(a, b, moderation, interval_ns);
      const std::string key = ("moderation_" + mode).append("_").append(load);
      report.add(key, ("Interrupts at " + load).append(" load, moderation ").append(mode),
                 result.per_thousand, "per 1,000");
      if (mode == "off") {
        unmoderated_ns = result.mean_delay_ns;
      } else {
        report.add(key + "_delay", "  added latency",
                   (result.mean_delay_ns - unmoderated_ns) / 1000, "us");
      }
    }
  }
}

void add_offload(Report& report, Function& a, Function& b) {
  const std::tuple<std::string, std::string, SendLoad> loads[] = {
      {"ud_4096", "UD, 4,096 bytes", {HCA_SERVICE_UD, 4096, 256, false}},
      {"ud_64", "UD, 64 bytes", {HCA_SERVICE_UD, 64, 1024, false}},
      {"raw_9014", "Raw Ethernet, 9,014 bytes", {HCA_SERVICE_RAW, 9014, 256, false}},
      {"raw_1514", "Raw Ethernet, 1,514 bytes", {HCA_SERVICE_RAW, 1514, 1024, false}},
      {"raw_64", "Raw Ethernet, 64 bytes", {HCA_SERVICE_RAW, 64, 1024, false}},
      {"rc_4096", "RC, 4,096 bytes", {HCA_SERVICE_RC, 4096, 256, false}},
      {"rc_65524", "RC, 65,524 bytes", {HCA_SERVICE_RC, 65524, 64, false}}};
  for (auto [key, label, load] : loads) {
    if (load.service == HCA_SERVICE_RAW && load.bytes > a.info().raw_frame_bytes) continue;
    const double plain = measure_sends(a, b, load);
    load.checksum = true;
    const double summed = measure_sends(a, b, load);
    const Target target = {load.service == HCA_SERVICE_RC ? Target::kNone : Target::kAtMost, 1};
    report.add("send_" + key, label, plain, "Gb/s");
    report.add("checksum_" + key, "  with checksums", summed, "Gb/s");
    report.add("checksum_cost_" + key, "  which cost", 100 * (1 - summed / plain), "%", target);
  }
}

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

void add_all(Report& report, Bench& bench) {
  Function a(bench, 0);
  Function b(bench, 1);
  std::printf("\nTwo nodes, one QP\n\n");
  if (!bench.on_axi()) add_config_latency(report, bench);
  add_short_messages(report, a, b);
  report.add("simulation_speed", "Simulation of two loaded nodes, CPU time",
             measure_simulation_speed(a, b, /*cycles=*/100000), "cycles/s",
             {Target::kAtLeast, 25000});
  add_goodput(report, a, b);
  if (a.info().has_checksums != 0) add_offload(report, a, b);
  add_moderation(report, a, b);
  report.add("peak_memory", "Peak memory", peak_megabytes(), "MB", {Target::kAtMost, 500});
}

void add_infiniband(Report& report, BenchOptions options) {
  std::printf("\nOn InfiniBand, back to back\n\n");
  options.links = {LinkType::kInfiniband};
  Bench bench(options);
  Function a(bench, 0);
  Function b(bench, 1);
  add_goodput(report, a, b, "ib_", 95);
  const Load load = {HCA_WQE_OP_WRITE, kShortMessageBytes, /*messages=*/2048};
  report.add("ib_write_64", "64-byte WRITE, 32 to a doorbell",
             measure_rate(a, b, load).cycles_per_message, "cycles", {Target::kAtMost, 16});
  report.add("ib_latency", "One-way latency, 64-byte inline WRITE", measure_latency(a, b).total_ns,
             "ns");
}

// What depends on the attachment, for 64-byte WRITEs.
struct AttachmentFigures {
  double pushed_ns, fetched_ns, batched_millions, single_millions, one_at_a_time_millions;
};

AttachmentFigures measure_attachment(const std::string& profile) {
  AttachmentFigures figures{};
  for (const bool push : {true, false}) {
    BenchOptions options;
    options.profile = profile;
    options.push_wqes = push;
    Bench bench(options);
    Function a(bench, 0);
    Function b(bench, 1);
    (push ? figures.pushed_ns : figures.fetched_ns) = measure_latency(a, b, push).total_ns;
    if (!push) break;

    Load load = {HCA_WQE_OP_WRITE, kShortMessageBytes, /*messages=*/2048};
    figures.batched_millions = measure_rate(a, b, load).millions_a_second;
    load.doorbell_each = true;
    figures.single_millions = measure_rate(a, b, load).millions_a_second;
    load.messages = 64;
    load.batch = load.depth = 1;
    figures.one_at_a_time_millions = measure_rate(a, b, load).millions_a_second;
  }
  return figures;
}

void add_attachments(Report& report, const std::string& on_pcie, const std::string& on_axi) {
  std::printf("\n64-byte WRITEs on PCIe (%s) and AXI (%s), with the same memory\n\n",
              on_pcie.c_str(), on_axi.c_str());
  const AttachmentFigures pcie = measure_attachment(on_pcie);
  const AttachmentFigures axi = measure_attachment(on_axi);
  const auto add = [&](const std::string& key, const std::string& label, const char* unit,
                       double AttachmentFigures::*figure) {
    report.add("pcie_" + key, label + ": PCIe", pcie.*figure, unit);
    report.add("axi_" + key, std::string(label.size(), ' ') + "  AXI", axi.*figure, unit);
  };
  add("latency_pushed", "Latency, inline and pushed", "ns", &AttachmentFigures::pushed_ns);
  add("latency_fetched", "Latency, WQE and payload fetched", "ns", &AttachmentFigures::fetched_ns);
  report.add("axi_latency_of_pcie", "  AXI's, of PCIe's", 100 * axi.fetched_ns / pcie.fetched_ns,
             "%", {Target::kAtMost, 50});
  add("rate", "Rate, 32 to a doorbell", "million/s", &AttachmentFigures::batched_millions);
  add("rate_single", "Rate, a doorbell each", "million/s", &AttachmentFigures::single_millions);
  add("rate_one_at_a_time", "Rate, one at a time", "million/s",
      &AttachmentFigures::one_at_a_time_millions);
}

void run(const std::string& profile, const std::string& path, const std::string& beside) {
  const char* only = std::getenv("PARTS");
  const std::string parts = only != nullptr && *only != '\0' ? only : "all";
  if (parts != "all" && parts != "link" && parts != "sharing") {
    throw std::invalid_argument("PARTS is link, sharing or all, not '" + parts + "'");
  }
  const Profile& sizes = load_profile(profile, false);
  if (!beside.empty() && load_profile(beside, false).has_axi == sizes.has_axi) {
    throw std::invalid_argument(profile + " and " + beside + " have the same attachment");
  }
  BenchOptions options;
  options.profile = profile;
  options.vfs = std::min(1U, sizes.max_vfs);
  auto bench = std::make_unique<Bench>(options);
  Report report(bench->options());
  if (parts != "sharing") add_all(report, *bench);
  bench.reset();
  if (parts != "sharing" && sizes.sizes.at("DataVls") != 0) add_infiniband(report, options);
  if (parts != "sharing" && !beside.empty()) {
    add_attachments(report, sizes.has_axi ? beside : profile, sizes.has_axi ? profile : beside);
  }
  if (parts != "link" && sizes.sizes.at("HasSharing") != 0) {
    add_sharing(report, options, std::filesystem::path(path).replace_filename("sharing.txt"));
  }
  report.write(path);
}

}  // namespace
}  // namespace tb

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: " << argv[0] << " PROFILE REPORT.json [PROFILE ON THE OTHER ATTACHMENT]\n";
    return 2;
  }
  try {
    tb::run(argv[1], argv[2], argc == 4 ? argv[3] : "");
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}

// Measures the reference bench, prints each figure beside its target and writes them as JSON.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>

#include "tb/bench/many_qps.h"
#include "tb/bench/measure.h"
#include "tb/bench/offload.h"
#include "tb/bench/programs.h"
#include "tb/bench/report.h"
#include "tb/bench/sharing.h"
#include "tb/bench/simulator.h"
#include "tb/sim/installation.h"

namespace tb {
namespace {

constexpr std::pair<hca_wqe_op, const char*> kOperations[] = {
    {HCA_WQE_OP_WRITE, "write"}, {HCA_WQE_OP_READ, "read"}, {HCA_WQE_OP_SEND, "send"}};

void add_goodput(Report& report, Function& a, Function& b, const std::string& prefix = "") {
  const double limit = wire_limit_gigabits(a.bench().options());
  report.add(prefix + "wire_limit", "Wire limit", limit, "Gb/s");
  for (const bool both_ways : {false, true}) {
    for (const auto& [op, name] : kOperations) {
      const Load load = {op, kLongMessageBytes, /*messages=*/256};
      const Rate rate = both_ways ? measure_rate_both_ways(a, b, load) : measure_rate(a, b, load);
      // The last ACK has no data to wait behind, as the first had, and would flatter the rate.
      const double gigabits = both_ways ? rate.overall_gigabits : rate.gigabits;
      const std::string key = prefix + name + (both_ways ? "_64k_both_ways" : "_64k");
      report.add(key,
                 std::string("64 KiB ") + operation_name(op) + (both_ways ? ", both ways" : ""),
                 gigabits, "Gb/s");
      report.add(key + "_of_limit", "  of the wire limit", 100 * gigabits / limit, "%",
                 {Target::kAtLeast, both_ways ? 95.0 : 98.0});
      report.add_stalls(key, rate.stalls);
    }
  }
}

void add_short_messages(Report& report, Function& a, Function& b, const std::string& prefix = "") {
  const BenchOptions& options = a.bench().options();
  Load load = {HCA_WQE_OP_WRITE, kShortMessageBytes, /*messages=*/2048};
  report.add(prefix + "wire_limit_64", "Wire limit, 64-byte WRITE",
             8 * kShortMessageBytes / wire_limit_gigabits(options, load.op, load.bytes) /
                 static_cast<double>(options.cycle_ns),
             "cycles");
  for (const bool each : {false, true}) {
    load.doorbell_each = each;
    const Rate rate = measure_rate(a, b, load);
    const std::string key = prefix + (each ? "write_64_single" : "write_64");
    report.add(key, each ? "64-byte WRITE, a doorbell each" : "64-byte WRITE, 32 to a doorbell",
               rate.cycles_per_message, "cycles", {Target::kAtMost, 6});
    report.add_stalls(key, rate.stalls);
  }

  const Latency latency = measure_latency(a, b);
  report.add(prefix + "latency", "One-way latency, 64-byte inline WRITE", latency.total_ns, "ns");
  report.add(prefix + "latency_in_adapters", "  inside the two adapters", latency.adapter_cycles,
             "cycles", {Target::kAtMost, 100});
}

// A row for each size, of what lengths.gnuplot draws.
void add_lengths(Report& report, Function& a, Function& b, const std::string& plot_path) {
  std::ofstream plot(plot_path);
  for (size_t bytes = kShortMessageBytes; bytes <= kLongMessageBytes; bytes *= 2) {
    plot << bytes << ' ' << wire_limit_gigabits(a.bench().options(), HCA_WQE_OP_SEND, bytes);
    for (const auto& [op, name] : kOperations) {
      const Rate rate =
          measure_rate(a, b, {op, bytes, std::clamp<size_t>((1 << 20) / bytes, 64, 1024)});
      const std::string key = std::string(name) + "_of_" + std::to_string(bytes);
      report.add(key, std::to_string(bytes) + "-byte " + operation_name(op), rate.gigabits, "Gb/s");
      report.add_stalls(key, rate.stalls);
      plot << ' ' << rate.gigabits;
    }
    plot << '\n';
  }
  if (!plot.flush()) throw std::runtime_error("cannot write " + plot_path);
}

void add_loss(Report& report, Function& a, Function& b) {
  constexpr double kLoss = 0.001;
  Fabric& fabric = a.bench().fabric();
  Load load = {HCA_WQE_OP_WRITE, 1 << 20, /*messages=*/16, /*batch=*/4};
  load.ack_timeout = 5;
  const double whole = measure_rate(a, b, load).gigabits;
  load.messages = 256;
  const uint64_t lost = fabric.statistics().lost;
  fabric.set_loss(kLoss);
  const Rate rate = measure_rate(a, b, load);
  fabric.set_loss(0);
  report.add("write_1m", "Without loss", whole, "Gb/s");
  report.add("write_1m_lossy", "Losing 0.1% of all frames", rate.gigabits, "Gb/s");
  report.add("write_1m_lossy_of_whole", "  of that", 100 * rate.gigabits / whole, "%",
             {Target::kAtLeast, 97});
  report.add_stalls("write_1m_lossy", rate.stalls);
  report.add("write_1m_losses", "  frames lost",
             static_cast<double>(fabric.statistics().lost - lost), "", {Target::kAtLeast, 50});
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

// Measures on a new bench, between the PFs of its two nodes.
void with_two_nodes(const BenchOptions& options, const std::string& heading,
                    const std::function<void(Function&, Function&)>& measure) {
  Report::heading(heading);
  Bench bench(options);
  Function a(bench, 0);
  Function b(bench, 1);
  measure(a, b);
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

// Those that the environment's PARTS lists.
std::set<std::string> chosen_parts() {
  const std::set<std::string> all = {"link",  "lengths", "loss",     "qps",
                                     "rfdts", "sharing", "simulator"};
  const char* variable = std::getenv("PARTS");
  std::istringstream list(variable != nullptr && *variable != '\0' ? variable : "all");
  std::set<std::string> parts;
  for (std::string part; std::getline(list, part, ',');) {
    if (part == "all") {
      parts.insert(all.begin(), all.end());
    } else if (all.count(part) != 0 || part == "most-qps") {
      parts.insert(part);
    } else {
      std::string known;
      for (const std::string& each : all) known += each + ", ";
      throw std::invalid_argument(
          ("PARTS lists some of " + known).append("most-qps and all, not '" + part + "'"));
    }
  }
  return parts;
}

void add_link(Report& report, const BenchOptions& options, const std::string& beside) {
  const Profile& profile = load_profile(options.profile, false);
  with_two_nodes(options, "Two nodes, one QP", [&](Function& a, Function& b) {
    if (!profile.has_axi) add_config_latency(report, a.bench());
    add_short_messages(report, a, b);
    add_goodput(report, a, b);
    if (a.info().has_checksums != 0) add_offload(report, a, b);
    add_moderation(report, a, b);
  });
  if (profile.sizes.at("DataVls") != 0) {
    BenchOptions infiniband = options;
    infiniband.links = {LinkType::kInfiniband};
    with_two_nodes(infiniband, "On InfiniBand, back to back", [&](Function& a, Function& b) {
      add_short_messages(report, a, b, "ib_");
      add_goodput(report, a, b, "ib_");
    });
  }
  if (beside.empty()) return;
  add_attachments(report, profile.has_axi ? beside : options.profile,
                  profile.has_axi ? options.profile : beside);
}

void run(const std::string& name, const std::filesystem::path& path, const std::string& beside) {
  const std::set<std::string> parts = chosen_parts();
  const Profile& profile = load_profile(name, false);
  if (!beside.empty() && load_profile(beside, false).has_axi == profile.has_axi) {
    throw std::invalid_argument(name + " and " + beside + " have the same attachment");
  }
  BenchOptions options;
  options.profile = name;
  options.vfs = std::min(1U, profile.max_vfs);
  Report report(Bench(options).options());

  const std::filesystem::path folder = path.parent_path();
  if (parts.count("simulator") != 0) {
    add_simulator(report, options);
    add_instructions(report, name, folder);
  }
  if (parts.count("link") != 0) add_link(report, options, beside);
  if (parts.count("lengths") != 0) {
    with_two_nodes(options, "One QP, by the length of its messages", [&](Function& a, Function& b) {
      add_lengths(report, a, b, folder / "lengths.txt");
    });
    draw("lengths", folder);
  }
  if (parts.count("loss") != 0) {
    with_two_nodes(options, "1 MiB WRITEs, with ACK timeout 5",
                   [&](Function& a, Function& b) { add_loss(report, a, b); });
  }
  for (const auto& [part, vfs, qps] :
       {std::tuple{"qps", 128U, 1024U}, std::tuple{"most-qps", 1000U, 10000U}}) {
    const bool fits = vfs <= profile.max_vfs && qps < profile.sizes.at("NumQps");
    if (parts.count(part) != 0 && fits) add_many_qps(report, options, vfs, qps);
  }
  if (parts.count("sharing") != 0 && profile.sizes.at("HasSharing") != 0) {
    add_sharing(report, options, folder / "sharing.txt");
    draw("sharing", folder);
  }
  if (parts.count("rfdts") != 0) add_rfdts(report, name, folder);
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

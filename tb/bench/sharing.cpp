#include "tb/bench/sharing.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>

#include "tb/bench/measure.h"
#include "tb/sim/installation.h"
#include "tb/traffic/incast.h"
#include "tb/traffic/neighbours.h"
#include "tb/traffic/traffic.h"

namespace tb {
namespace {

constexpr uint64_t kWarmUpNs = 50 * kMicrosecond;
constexpr FlowShape kOneQp = {HCA_WQE_OP_WRITE, 4096, 1, 64};
constexpr FlowShape kManyQps = {HCA_WQE_OP_WRITE, 4096, 256, 2};
constexpr FlowShape kShortMessages = {HCA_WQE_OP_WRITE, 64, 1, 1, /*gap_ns=*/500};

// Each plot is a block of rows, and two empty lines end it.
struct Output {
  Report& report;
  std::ofstream plots;
};

double sum(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// Payload that is both read from the host and written to it. On PCIe the writes share the way there
// with the requests to read, and each of those TLPs has a beat of its own.
double host_port_gigabits(const Bench& bench) {
  const BenchOptions& options = bench.options();
  const double width = options.pcie.data_bytes;
  const double all = 8 * width / static_cast<double>(options.cycle_ns);
  return bench.on_axi() ? all : all / (1 + width / options.pcie.max_read_request);
}

void add_switch(Report& report, Bench& bench, Function& a, Function& sibling, Function& far) {
  Report::heading("From one VF to another of its adapter");
  const double limit = host_port_gigabits(bench);
  const uint64_t frames = bench.fabric().statistics().frames;
  const double gigabits =
      measure_rate(a, sibling, {HCA_WQE_OP_WRITE, kLongMessageBytes, /*messages=*/256}).gigabits;
  const double local_ns = measure_latency(a, sibling).total_ns;
  if (bench.fabric().statistics().frames != frames) throw std::runtime_error("VFs used the wire");
  const double wire_ns = measure_latency(a, far).total_ns;
  report.add("local_limit", "What the host port allows", limit, "Gb/s");
  report.add("local_write_64k", "64 KiB WRITE", gigabits, "Gb/s");
  report.add("local_write_64k_of_limit", "  of that", 100 * gigabits / limit, "%",
             {Target::kAtLeast, 95});
  report.add("wire_latency", "One-way latency over the wire", wire_ns, "ns");
  report.add("local_latency", "  and within the adapter", local_ns, "ns",
             {Target::kAtMost, wire_ns});
}

struct Contest {
  double one, many;  // Gb/s.
  double short_p99_ns;
};

// A flow of one QP against the crowd, and then short messages in its place.
Contest contest(Traffic& traffic, Flow& one, Flow& crowd, Flow* probe, uint64_t ns) {
  Bench& bench = traffic.bench();
  one.start_now();
  traffic.run_for(kWarmUpNs);
  bench.run_for(ns);
  Contest result = {one.take_tally().gigabits(ns), crowd.take_tally().gigabits(ns), 0};
  if (probe == nullptr) return result;
  one.stop();
  bench.run_for(kWarmUpNs);
  probe->start_now();
  bench.run_for(ns);
  probe->stop();
  bench.run_until("a short message", [&] { return probe->drained(); });
  result.short_p99_ns = static_cast<double>(probe->take_tally().latency_ns(99));
  return result;
}

void add_weights(Output& out, Function& pf, Function& a, Function& b, Function& far) {
  Report::heading("One QP against 256");
  Traffic traffic(a.bench());
  const auto add_waiting = [&](Function& from, FlowShape shape) -> Flow& {
    shape.start_ns = UINT64_MAX;
    return traffic.add(from, far, shape);
  };
  Flow& crowd = traffic.add(b, far, kManyQps);
  Flow &lone = add_waiting(a, kOneQp), &probe = add_waiting(a, kShortMessages);
  // QPs of one function take plain turns, so these get what a scheduler blind to functions gives.
  Flow &lone_among = add_waiting(b, kOneQp), &probe_among = add_waiting(b, kShortMessages);
  traffic.start(2 * kWarmUpNs);

  for (const auto& [one, many] : {std::pair{1, 1}, {3, 1}, {1, 3}}) {
    change_share(pf, a.number(), [weight = one](hca_share& share) { share.weight = weight; });
    change_share(pf, b.number(), [weight = many](hca_share& share) { share.weight = weight; });
    const Contest result =
        contest(traffic, lone, crowd, one == many ? &probe : nullptr, 400 * kMicrosecond);
    const std::string ratio = std::to_string(one) + ":" + std::to_string(many);
    const std::string key = "weights_" + std::to_string(one) + "_" + std::to_string(many);
    const double share = result.one / (result.one + result.many);
    const double due = static_cast<double>(one) / (one + many);
    out.report.add(key + "_share", "By function, " + ratio + ": the one's share", 100 * share, "%");
    out.report.add(key + "_error", "  the worse error, of a due share",
                   100 * std::abs(share - due) / std::min(due, 1 - due), "%", {Target::kAtMost, 5});
    out.report.add(key + "_total", "  both together", result.one + result.many, "Gb/s");
    if (one == many) {
      out.report.add("fair_p99", "  short messages beside the 256, p99", result.short_p99_ns, "ns");
    }
    out.plots << ratio << ' ' << result.one << ' ' << result.many << '\n';
  }

  lone.stop();
  const Contest plain = contest(traffic, lone_among, crowd, &probe_among, 1500 * kMicrosecond);
  out.report.add("plain_share", "Round robin by QP: the one's share",
                 100 * plain.one / (plain.one + plain.many), "%");
  out.report.add("plain_total", "  both together", plain.one + plain.many, "Gb/s");
  out.report.add("plain_p99", "  short messages beside the 256, p99", plain.short_p99_ns, "ns");
  out.plots << "\"by QP\" " << plain.one << ' ' << plain.many << "\n\n\n";
  traffic.finish();
  // Nothing follows on this bench, and so many QPs take long to destroy.
  for (Function* function : {&a, &b, &far}) function->abandon();
}

void add_caps(Report& report, Function& pf, Function& a, Function& b, Function& far) {
  Report::heading("A capped VF beside a busy one");
  for (const unsigned megabits : {1000, 10000, 40000}) {
    change_share(pf, a.number(), [&](hca_share& share) { share.megabits = megabits; });
    Traffic traffic(a.bench());
    traffic.add(a, far, {HCA_WQE_OP_WRITE, megabits < 10000 ? 1024U : 4096U, 4, 8});
    traffic.add(b, far, kOneQp);
    const std::vector<double> gigabits =
        traffic.measure(kWarmUpNs, (megabits < 10000 ? 1000 : 400) * kMicrosecond);
    const std::string cap = std::to_string(megabits / 1000);
    report.add("cap_" + cap, "Capped at " + cap + " Gb/s", gigabits[0], "Gb/s");
    report.add("cap_" + cap + "_error", "  error",
               100 * std::abs(1000 * gigabits[0] / megabits - 1), "%", {Target::kAtMost, 2});
    report.add("cap_" + cap + "_total", "  both together", sum(gigabits), "Gb/s");
  }
  change_share(pf, a.number(), [](hca_share& share) { share.megabits = 0; });
}

void add_two_vfs(Output& out, BenchOptions options) {
  options.vfs = 2;
  Bench bench(options);
  Function pf(bench, 0), a(bench, 0, 1), b(bench, 0, 2), far(bench, 1);
  add_switch(out.report, bench, a, b, far);
  add_caps(out.report, pf, a, b, far);
  add_weights(out, pf, a, b, far);
}

// They have 1 to 4 QPs, and messages of 2 or 4 KiB.
void add_many_vfs(Output& out, BenchOptions options) {
  options.vfs = std::min(64U, load_profile(options.profile, false).max_vfs);
  std::printf("\n%u busy VFs\n\n", options.vfs);
  Bench bench(options);
  Function far(bench, 1);
  std::deque<Function> vfs;
  while (vfs.size() < options.vfs) vfs.emplace_back(bench, 0, vfs.size() + 1);
  for (const bool by_function : {true, false}) {
    Traffic traffic(bench);
    for (unsigned i = 0; i < vfs.size(); i++) {
      traffic.add(vfs[by_function ? i : 0], far,
                  {HCA_WQE_OP_WRITE, 2048U << i % 2, 1 + i / 2 % 4, 8});
    }
    const std::vector<double> gigabits = traffic.measure(4 * kWarmUpNs, 800 * kMicrosecond);
    const std::string key = by_function ? "many" : "plain_many";
    out.report.add(key + "_jain", by_function ? "Jain's index" : "The same, round robin by QP",
                   100 * jain_index(gigabits), "%",
                   by_function ? Target{Target::kAtLeast, 99} : Target{});
    out.report.add(key + "_total", "  all together", sum(gigabits), "Gb/s");
    for (const double each : gigabits) out.plots << each << '\n';
    out.plots << "\n\n";
    if (by_function) continue;
    for (Function& vf : vfs) vf.abandon();
    far.abandon();
  }
}

void add_neighbours(Output& out, const BenchOptions& options) {
  std::printf(
      "\nA VF beside a bad neighbour: its part of a fair share, and what its p99 gains\n\n");
  constexpr VictimRun kRun = {150 * kMicrosecond, 200};
  const VictimResult alone = suffer(options, "none", kRun);
  const double packet_ns = 8 * 4096 / alone.gigabits;
  out.report.add("victim_alone", "Alone", alone.gigabits, "Gb/s");
  out.report.add("victim_alone_p99", "  64-byte WRITE to its completion, p99",
                 static_cast<double>(alone.p99_ns), "ns");
  for (const std::string& name : neighbour_names()) {
    if (name == "none") continue;
    const VictimResult result = suffer(options, name, kRun);
    const double kept = 100 * result.gigabits / result.fair_gigabits(alone);
    const double packets =
        (static_cast<double>(result.p99_ns) - static_cast<double>(alone.p99_ns)) / packet_ns;
    out.report.add("victim_" + name, name, result.gigabits, "Gb/s");
    out.report.add("victim_" + name + "_kept", "  of its fair share", kept, "%",
                   {Target::kAtLeast, 90});
    out.report.add("victim_" + name + "_delay", "  added latency", packets, "packets",
                   {Target::kAtMost, 5});
    out.plots << name << ' ' << kept << ' ' << packets << '\n';
  }
  out.plots << "\n\n";
}

void add_incast(Output& out, BenchOptions options) {
  Report::heading("Four senders into one receiver");
  options.vfs = 0;
  for (const std::string mode : {"pfc", "dcqcn"}) {
    const Incast result = run_incast(options, mode == "dcqcn");
    const double total = sum(result.gigabits);
    const auto [least, most] = std::minmax_element(result.gigabits.begin(), result.gigabits.end());
    const std::string key = "incast_" + mode;
    out.report.add(key + "_use",
                   mode == "pfc" ? "PFC alone: link in use" : "DCQCN over PFC: link in use",
                   100 * total / result.limit_gigabits, "%", {Target::kAtLeast, 90});
    out.report.add(key + "_error", "  the worst share's error",
                   100 * std::max(1 - 4 * *least / total, 4 * *most / total - 1), "%",
                   {Target::kAtMost, 10});
    out.report.add(key + "_lost", "  lost", static_cast<double>(result.dropped), "frames",
                   {Target::kAtMost, 0});
    out.report.add(key + "_queue", "  longest queue",
                   static_cast<double>(result.longest_queue) / 1000, "kB",
                   mode == "pfc" ? Target{} : Target{Target::kAtMost, 200});
    out.report.add(key + "_pauses", "  pauses", static_cast<double>(result.pauses), "frames");
    for (const Incast::Sample& sample : result.samples) {
      out.plots << sample.end_ns / kMicrosecond << ' ' << sample.longest_queue / 1000;
      for (const double gigabits : sample.gigabits) out.plots << ' ' << gigabits;
      out.plots << '\n';
    }
    out.plots << "\n\n";
  }
}

}  // namespace

void add_sharing(Report& report, const BenchOptions& options, const std::string& plot_path) {
  Output out{report, std::ofstream(plot_path)};
  add_two_vfs(out, options);
  add_many_vfs(out, options);
  add_neighbours(out, options);
  add_incast(out, options);
  if (!out.plots.flush()) throw std::runtime_error("cannot write " + plot_path);
}

}  // namespace tb

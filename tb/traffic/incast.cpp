#include "tb/traffic/incast.h"

#include <algorithm>

#include "tb/traffic/traffic.h"

namespace tb {

Incast run_incast(BenchOptions options, bool ecn) {
  constexpr unsigned kSenders = 4;
  constexpr uint64_t kSampleNs = 100 * kMicrosecond;
  const uint64_t settling_ns = (ecn ? 5 : 1) * kSampleNs, measured_ns = (ecn ? 30 : 4) * kSampleNs;
  constexpr double kPayloadBytes = 4096, kOverheadBytes = 82;
  options.nodes = kSenders + 1;
  options.wire.queues.buffer_bytes = 1'000'000;
  options.wire.queues.pfc = true;
  options.wire.queues.ecn = ecn;
  Bench bench(options);
  std::deque<Function> nodes;
  while (nodes.size() < options.nodes) nodes.emplace_back(bench, nodes.size());
  Traffic traffic(bench);
  for (unsigned node = 1; node <= kSenders; node++) {
    traffic.add(nodes[node], nodes[0], {HCA_WQE_OP_WRITE, 4096, 1, 128});
  }
  const EthernetSwitch& queues = *bench.fabric().queues();
  const auto pauses = [&] {
    uint64_t count = 0;
    for (unsigned node = 1; node <= kSenders; node++) count += queues.statistics(node).pauses_sent;
    return count;
  };

  Incast result;
  result.gigabits.resize(kSenders);
  result.limit_gigabits =
      bench.options().gigabits * kPayloadBytes / (kPayloadBytes + kOverheadBytes);
  traffic.start();
  for (uint64_t ns = kSampleNs; ns <= settling_ns + measured_ns; ns += kSampleNs) {
    const uint64_t pauses_before = pauses();
    const std::vector<FlowTally> tallies = traffic.run_for(kSampleNs);
    Incast::Sample sample = {ns, traffic.take_longest_queue(0), {}};
    for (const FlowTally& tally : tallies) sample.gigabits.push_back(tally.gigabits(kSampleNs));
    result.samples.push_back(sample);
    if (ns <= settling_ns) continue;
    for (unsigned i = 0; i < kSenders; i++) result.gigabits[i] += tallies[i].gigabits(measured_ns);
    result.longest_queue = std::max(result.longest_queue, sample.longest_queue);
    result.pauses += pauses() - pauses_before;
  }
  traffic.finish();
  result.dropped = queues.statistics(0).dropped;
  return result;
}

}  // namespace tb

#include "tb/traffic/traffic.h"

#include <algorithm>
#include <numeric>

namespace tb {

void Traffic::start(uint64_t warm_up_ns) {
  start_ns_ = bench_.now_ns();
  bench_.set_background([this] { return advance(); });
  run_for(warm_up_ns);
  std::fill(std::begin(longest_queues_), std::end(longest_queues_), 0);
}

std::optional<uint64_t> Traffic::advance() {
  std::optional<uint64_t> first;
  for (Flow& flow : flows_) {
    if (const auto due = flow.advance(bench_.now_ns() - start_ns_)) {
      first = std::min(first.value_or(UINT64_MAX), start_ns_ + *due);
    }
  }
  if (const EthernetSwitch* queues = bench_.fabric(LinkType::kRoce).queues()) {
    for (unsigned node = 0; node < bench_.options().nodes; node++) {
      longest_queues_[node] =
          std::max(longest_queues_[node], queues->statistics(node).queued_bytes);
    }
  }
  return first;
}

std::vector<FlowTally> Traffic::run_for(uint64_t ns) {
  bench_.run_for(ns);
  std::vector<FlowTally> tallies(flows_.size());
  std::transform(flows_.begin(), flows_.end(), tallies.begin(),
                 [](Flow& flow) { return flow.take_tally(); });
  return tallies;
}

void Traffic::finish() {
  for (Flow& flow : flows_) flow.stop();
  for (const Flow& flow : flows_)
    bench_.run_until("a flow to drain", [&] { return flow.drained(); });
  // The last bytes of a WRITE may reach memory after its ACK has reached the other host.
  bench_.run_for(10 * kMicrosecond);
  bench_.set_background({});
  for (const Flow& flow : flows_) flow.check_bytes();
}

std::vector<double> Traffic::measure(uint64_t warm_up_ns, uint64_t ns) {
  start(warm_up_ns);
  std::vector<double> gigabits;
  for (const FlowTally& tally : run_for(ns)) gigabits.push_back(tally.gigabits(ns));
  finish();
  return gigabits;
}

void change_share(Function& pf, unsigned function, const std::function<void(hca_share&)>& change) {
  hca_share share{};
  pf.call("query a share", [&] { return hca_query_share(pf.get(), function, &share); });
  change(share);
  pf.call("set a share", [&] { return hca_set_share(pf.get(), function, &share); });
}

double jain_index(const std::vector<double>& shares) {
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  const double squares = std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0);
  return sum * sum / (static_cast<double>(shares.size()) * squares);
}

}  // namespace tb

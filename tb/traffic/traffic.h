// Flows that run together, whatever else the caller waits for meanwhile:
//
//   Traffic traffic(bench);
//   Flow& flow = traffic.add(a, b, {HCA_WQE_OP_READ, 4096});
//   traffic.start(/*warm_up_ns=*/20'000);
//   bench.run_for(100'000);
//   const double gigabits = flow.take_tally().gigabits(100'000);
//   traffic.finish();
#pragma once

#include "tb/traffic/flow.h"

namespace tb {

class Traffic {
 public:
  explicit Traffic(Bench& bench) : bench_(bench) {}
  ~Traffic() { bench_.set_background({}); }
  Traffic(const Traffic&) = delete;
  Traffic& operator=(const Traffic&) = delete;

  [[nodiscard]] Bench& bench() const { return bench_; }
  Flow& add(Function& requester, Function& responder, const FlowShape& shape = {}) {
    return flows_.emplace_back(requester, responder, shape);
  }
  void start(uint64_t warm_up_ns = 0);          // What completes in that time is not tallied.
  std::vector<FlowTally> run_for(uint64_t ns);  // Takes every flow's tally.
  void finish();                                // Lets them drain, and checks their bytes.

  // Start, run and finish. Gives each flow's Gb/s.
  std::vector<double> measure(uint64_t warm_up_ns, uint64_t ns);

  // The most that has waited at a node's port of the switch, since the last call.
  uint64_t take_longest_queue(unsigned node) { return std::exchange(longest_queues_[node], 0); }

 private:
  std::optional<uint64_t> advance();

  Bench& bench_;
  uint64_t start_ns_ = 0;
  std::deque<Flow> flows_;
  uint64_t longest_queues_[Fabric::kMaxNodes] = {};
};

// Changes the share of one of a PF's functions.
void change_share(Function& pf, unsigned function, const std::function<void(hca_share&)>& change);

// 1 if all are equal, down to 1/n if one has everything.
double jain_index(const std::vector<double>& shares);

}  // namespace tb

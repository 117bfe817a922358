// A steady stream of RC messages from one function to another, and what became of it.
#pragma once

#include <deque>
#include <unordered_map>
#include <utility>

#include "tb/sim/rdma.h"

namespace tb {

struct FlowShape {
  hca_wqe_op op = HCA_WQE_OP_WRITE;  // Or READ or SEND.
  size_t bytes = 65536;
  unsigned qps = 1;
  unsigned depth = 16;       // Messages under way on each QP.
  uint64_t gap_ns = 0;       // The mean of the exponential time between messages; 0 for none.
  size_t region_bytes = 0;   // If set, each message lies on a random page of so much memory.
  bool has_receives = true;  // Without them a SEND gets RNR NAKs for ever.
  uint64_t start_ns = 0;     // From the start of the traffic.
  uint64_t stop_ns = UINT64_MAX;
};

// Of the messages that have completed.
struct FlowTally {
  std::vector<uint64_t> latencies_ns;  // From posting.
  uint64_t bytes = 0;

  [[nodiscard]] double gigabits(uint64_t ns) const;
  [[nodiscard]] uint64_t latency_ns(unsigned percentile) const;  // 0 if there was no message.
};

class Flow {
 public:
  Flow(Function& requester, Function& responder, const FlowShape& shape);

  // Takes completions and posts what is due, in no time. Gives the time at which it next posts, if
  // that waits only for time. Throws if a request fails.
  std::optional<uint64_t> advance(uint64_t now_ns);
  void start_now() {  // Or again.
    due_ns_ = 0;
    shape_.stop_ns = UINT64_MAX;
  }
  void stop() { shape_.stop_ns = 0; }
  [[nodiscard]] bool drained() const { return under_way_ == 0 || !shape_.has_receives; }
  [[nodiscard]] size_t messages() const { return tally_.latencies_ns.size(); }
  FlowTally take_tally() { return std::exchange(tally_, {}); }
  void check_bytes() const;  // Once it has drained. Throws if one is wrong.

 private:
  struct Lane {
    Lane(Function& from, Function& to, const QpOptions& sending, const QpOptions& receiving)
        : link(from, to, sending, receiving) {}
    Connection link;
    std::deque<uint64_t> posted_ns;
  };

  void complete(const hca_completion& completion, uint64_t now_ns);
  void post(Lane& lane, uint64_t now_ns);
  [[nodiscard]] size_t batch() const;

  Function& requester_;
  FlowShape shape_;
  std::mt19937_64 random_;
  Cq sent_, received_;
  Buffer local_, remote_;
  std::deque<Lane> lanes_;
  std::unordered_map<const hca_qp*, Lane*> lane_of_;  // By the QP at either end.
  std::deque<Lane*> free_;  // Once for each batch that a lane has room for.
  std::vector<bool> used_;  // By page.
  size_t under_way_ = 0;
  uint64_t due_ns_;
  FlowTally tally_;
};

}  // namespace tb

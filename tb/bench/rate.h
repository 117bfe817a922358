// Steady streams of one kind of message, and how fast they go. A measurement throws if a request
// fails or delivers a wrong byte.
#pragma once

#include <array>
#include <cstddef>

#include "tb/sim/rdma.h"

namespace tb {

constexpr size_t kLongMessageBytes = 65536;
constexpr size_t kShortMessageBytes = 64;

const char* operation_name(hca_wqe_op op);

// The payload that the wire can carry, in messages of so many bytes or in endless ones.
double wire_limit_gigabits(const BenchOptions& options);
double wire_limit_gigabits(const BenchOptions& options, hca_wqe_op op, size_t bytes);

// Batches go to the QPs in turn, and the last request of each is signalled.
struct Load {
  hca_wqe_op op;
  size_t bytes;
  size_t messages;  // Timed; a multiple of `batch`. One more batch goes before them.
  size_t batch = 32;
  bool doorbell_each = false;  // Or else one for each batch.
  size_t depth = 256;          // Outstanding on each QP; at least `batch`.
  unsigned ack_timeout = QpOptions().ack_timeout;
};

// Cycles of the adapter that sends the payload.
using Stalls = std::array<uint64_t, kStallCauses>;

struct Rate {
  double cycles_per_message;  // These three are from the first completion to the last,
  double gigabits;
  double millions_a_second;
  double overall_cycles_per_message;  // and these from the first doorbell on.
  double overall_gigabits;
  Stalls stalls;
};

// A QP and its peer, and the memory that their messages go round.
struct Lane {
  Qp *qp, *peer;
  hca_sge local, remote;
};

// Runs the load on each list of lanes, all at once, from and to these nodes.
struct Stream {
  unsigned requester, responder;
  std::vector<Lane> lanes;
};
std::vector<Rate> measure_streams(Bench& bench, const std::vector<Stream>& streams,
                                  const Load& load);

// On one new QP. Both ways, each end runs the load, and the result is the slower's.
Rate measure_rate(Function& requester, Function& responder, const Load& load);
Rate measure_rate_both_ways(Function& a, Function& b, const Load& load);

void require_equal(const Buffer& a, const Buffer& b, const std::string& what);

}  // namespace tb

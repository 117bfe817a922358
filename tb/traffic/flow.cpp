#include "tb/traffic/flow.h"

#include <algorithm>
#include <cmath>

namespace tb {
namespace {

constexpr size_t kBatch = 16;

void require_ok(const hca_completion& completion, const Function& owner) {
  if (completion.status == HCA_CQE_STATUS_OK) return;
  throw std::runtime_error("a request of " + owner.name() + " failed with status " +
                           status_name(completion.status));
}

}  // namespace

double FlowTally::gigabits(uint64_t ns) const {
  return 8 * static_cast<double>(bytes) / static_cast<double>(ns);
}

uint64_t FlowTally::latency_ns(unsigned percentile) const {
  if (latencies_ns.empty()) return 0;
  std::vector<uint64_t> sorted = latencies_ns;
  std::sort(sorted.begin(), sorted.end());
  return sorted[(sorted.size() * percentile + 99) / 100 - 1];
}

Flow::Flow(Function& requester, Function& responder, const FlowShape& shape)
    : requester_(requester),
      shape_(shape),
      random_(requester.bench().random()()),
      sent_(requester, shape.qps * shape.depth + 1),
      received_(responder, shape.op == HCA_WQE_OP_SEND ? 2 * shape.qps * shape.depth + 1 : 1),
      local_(requester, shape.region_bytes + shape.bytes),
      remote_(responder, local_.size()),
      used_(shape.region_bytes / HCA_PAGE_BYTES + 1),
      due_ns_(shape.start_ns) {
  const uint32_t receives = shape.op == HCA_WQE_OP_SEND && shape.has_receives ? 2 * shape.depth : 0;
  QpOptions sending, receiving;
  sending.caps = {shape.depth, 1, 1, 1, 0};
  sending.send_cq = sending.recv_cq = &sent_;
  receiving.caps = {1, receives + 1, 1, 1, 0};
  receiving.send_cq = receiving.recv_cq = &received_;
  while (lanes_.size() < shape.qps) {
    Lane& lane = lanes_.emplace_back(requester, responder, sending, receiving);
    lane_of_[lane.link.a.get()] = lane_of_[lane.link.b.get()] = &lane;
    for (uint32_t i = 0; i < receives; i++) lane.link.b.receive(remote_.part(0, shape.bytes));
  }
  for (size_t i = 0; i < shape.depth / batch(); i++) {
    for (Lane& lane : lanes_) free_.push_back(&lane);
  }
}

// A deep queue is filled as programs do it: several requests to a doorbell and a completion.
size_t Flow::batch() const {
  return shape_.gap_ns == 0 && shape_.bytes < HCA_PAGE_BYTES && shape_.depth >= 4 * kBatch ? kBatch
                                                                                           : 1;
}

std::optional<uint64_t> Flow::advance(uint64_t now_ns) {
  while (const auto completion = sent_.poll()) complete(*completion, now_ns);
  while (const auto completion = shape_.op == HCA_WQE_OP_SEND ? received_.poll() : std::nullopt) {
    require_ok(*completion, requester_);
    lane_of_.at(completion->qp)->link.b.receive(remote_.part(0, shape_.bytes));
  }
  for (; !free_.empty() && now_ns < shape_.stop_ns; free_.pop_front()) {
    if (now_ns < due_ns_) return due_ns_ != UINT64_MAX ? std::optional(due_ns_) : std::nullopt;
    post(*free_.front(), now_ns);
    const double uniform = static_cast<double>((random_() >> 11) + 1) * 0x1p-53;
    due_ns_ =
        now_ns + static_cast<uint64_t>(-std::log(uniform) * static_cast<double>(shape_.gap_ns));
  }
  return std::nullopt;
}

void Flow::complete(const hca_completion& completion, uint64_t now_ns) {
  require_ok(completion, requester_);
  Lane& lane = *lane_of_.at(completion.qp);
  tally_.latencies_ns.insert(tally_.latencies_ns.end(), batch(), now_ns - lane.posted_ns.front());
  tally_.bytes += batch() * shape_.bytes;
  lane.posted_ns.pop_front();
  free_.push_back(&lane);
  under_way_--;
}

void Flow::post(Lane& lane, uint64_t now_ns) {
  hca_sge sges[kBatch];
  hca_send_request requests[kBatch];
  for (size_t i = 0; i < batch(); i++) {
    const size_t page = shape_.op == HCA_WQE_OP_SEND ? 0 : random_() % used_.size();
    used_[page] = true;
    sges[i] = local_.part(page * HCA_PAGE_BYTES, shape_.bytes);
    requests[i] = make_request(shape_.op, remote_.part(page * HCA_PAGE_BYTES, shape_.bytes),
                               i + 1 == batch() ? HCA_SEND_SIGNALLED : 0);
    requests[i].sges = &sges[i];
    requests[i].num_sges = 1;
  }
  const hca_status status = hca_post_send(lane.link.a.get(), requests, batch(), nullptr);
  if (status != HCA_STATUS_OK) {
    throw DriverError(requester_.name() + " cannot post: " + hca_status_text(status), status);
  }
  lane.posted_ns.push_back(now_ns);
  under_way_++;
}

void Flow::check_bytes() const {
  for (size_t page = 0; shape_.has_receives && page < used_.size(); page++) {
    const size_t at = page * HCA_PAGE_BYTES;
    if (used_[page] && local_.bytes(at, shape_.bytes) != remote_.bytes(at, shape_.bytes)) {
      throw std::runtime_error("a flow of " + requester_.name() + " delivered wrong bytes");
    }
  }
}

}  // namespace tb

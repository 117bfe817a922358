#include "tb/bench/rate.h"

#include <algorithm>
#include <deque>

namespace tb {
namespace {

constexpr size_t kMtu = 4096;
constexpr size_t kBufferBytes = 4 * kLongMessageBytes;

// What each packet takes of the wire, beside its payload and extended headers.
double overhead_bytes(const BenchOptions& options) {
  // Preamble, Ethernet, IPv4, UDP, BTH, ICRC, FCS and gap.
  constexpr double kRoceBytes = 8 + 14 + 20 + 8 + 12 + 4 + 4 + 12;
  // Or the delimiters, LRH, BTH, ICRC and VCRC, with no GRH.
  constexpr double kInfinibandBytes = 2 + 8 + 12 + 4 + 2;
  return options.link(0) == LinkType::kRoce ? kRoceBytes : kInfinibandBytes;
}

// Posts one stream's batches and takes their completions, in no time.
class Poster {
 public:
  Poster(Bench& bench, const Stream& stream, const Load& load)
      : bench_(bench), stream_(stream), load_(load), batches_(1 + load.messages / load.batch) {
    for (size_t i = 0; load.op == HCA_WQE_OP_SEND && i < batches_ * load.batch; i++) {
      const Lane& lane = lane_of(i / load.batch);
      lane.peer->receive(part_of(lane.remote, i / load.batch, i % load.batch));
    }
  }

  // Whether all have completed. Completions are taken in the order of posting.
  bool advance() {
    if (done_ == batches_) return true;
    if (posted_ == 0) first_doorbell_ = last_cycle_ = bench_.cycle();
    tally_stalls();
    while (done_ < posted_ && take_completion(lane_of(done_))) {
      if (done_++ == 0) first_completion_ = bench_.cycle();
    }
    const size_t window = stream_.lanes.size() * (load_.depth / load_.batch);
    while (posted_ < std::min(batches_, done_ + window)) post(posted_++);
    return done_ == batches_;
  }

  Rate finish() {
    for (size_t i = 0; load_.op == HCA_WQE_OP_SEND && i < batches_; i++) {
      lane_of(i).peer->recv_cq().wait_ok(load_.batch);
    }
    const auto each = [&](uint64_t since, size_t messages) {
      return static_cast<double>(last_cycle_ - since) / static_cast<double>(messages);
    };
    const double steady = each(first_completion_, load_.messages);
    const double overall = each(first_doorbell_, load_.messages + load_.batch);
    const auto cycle_ns = static_cast<double>(bench_.options().cycle_ns);
    const double gigabit_cycles = 8 * static_cast<double>(load_.bytes) / cycle_ns;
    return {steady,  gigabit_cycles / steady,  1000 / cycle_ns / steady,
            overall, gigabit_cycles / overall, stalls_};
  }

 private:
  [[nodiscard]] const Lane& lane_of(size_t batch) const {
    return stream_.lanes[batch % stream_.lanes.size()];
  }

  [[nodiscard]] hca_sge part_of(const hca_sge& memory, size_t batch, size_t place) const {
    const size_t message = batch / stream_.lanes.size() * load_.batch + place;
    return {memory.address + message * load_.bytes % memory.length,
            static_cast<uint32_t>(load_.bytes), memory.key};
  }

  // An adapter that is not clocked stays as it was.
  void tally_stalls() {
    stalls_.at(static_cast<size_t>(stall_)) += bench_.cycle() - last_cycle_;
    last_cycle_ = bench_.cycle();
    stall_ = bench_.stall(load_.op == HCA_WQE_OP_READ ? stream_.responder : stream_.requester);
  }

  static bool take_completion(const Lane& lane) {
    const std::optional<hca_completion> completion = lane.qp->send_cq().poll();
    if (completion && completion->status != HCA_CQE_STATUS_OK) {
      throw std::runtime_error(std::string("a request ended with ") +
                               status_name(completion->status));
    }
    return completion.has_value();
  }

  void post(size_t batch) {
    const Lane& lane = lane_of(batch);
    std::vector<hca_sge> sges(load_.batch);
    std::vector<hca_send_request> requests(load_.batch);
    for (size_t i = 0; i < load_.batch; i++) {
      sges[i] = part_of(lane.local, batch, i);
      requests[i] = make_request(load_.op, part_of(lane.remote, batch, i), 0);
      requests[i].sges = &sges[i];
      requests[i].num_sges = 1;
    }
    requests.back().flags = HCA_SEND_SIGNALLED;

    const size_t per_doorbell = load_.doorbell_each ? 1 : load_.batch;
    for (size_t i = 0; i < load_.batch; i += per_doorbell) {
      const hca_status status = hca_post_send(lane.qp->get(), &requests[i], per_doorbell, nullptr);
      if (status != HCA_STATUS_OK) throw DriverError(hca_status_text(status), status);
    }
  }

  Bench& bench_;
  const Stream& stream_;
  const Load& load_;
  size_t batches_, posted_ = 0, done_ = 0;
  uint64_t first_doorbell_ = 0, first_completion_ = 0, last_cycle_ = 0;
  Stall stall_ = Stall::kNothing;
  Stalls stalls_{};
};

Rate measure_one_qp(Function& a, Function& b, const Load& load, bool both_ways) {
  const size_t total = load.batch + load.messages;
  const size_t receives = load.op == HCA_WQE_OP_SEND ? total : 0;
  const size_t bytes = std::max(load.bytes, std::min(kBufferBytes, total * load.bytes));
  QpOptions options;
  options.caps = {static_cast<uint32_t>(load.depth), static_cast<uint32_t>(receives + 1), 1, 1, 0};
  options.ack_timeout = load.ack_timeout;
  Connection link(a, b, options);

  std::deque<Buffer> buffers;
  std::vector<Stream> streams;
  const auto add = [&](Function& from, Qp& qp, Function& to, Qp& peer) {
    const hca_sge local = buffers.emplace_back(from, bytes).all();
    const hca_sge remote = buffers.emplace_back(to, bytes).all();
    streams.push_back({from.node().number(), to.node().number(), {{&qp, &peer, local, remote}}});
  };
  add(a, link.a, b, link.b);
  if (both_ways) add(b, link.b, a, link.a);

  const std::vector<Rate> rates = measure_streams(a.bench(), streams, load);
  for (size_t i = 0; i < buffers.size(); i += 2) {
    require_equal(buffers[i], buffers[i + 1], operation_name(load.op));
  }
  return rates.front().gigabits < rates.back().gigabits ? rates.front() : rates.back();
}

}  // namespace

const char* operation_name(hca_wqe_op op) {
  return op == HCA_WQE_OP_WRITE ? "WRITE" : op == HCA_WQE_OP_READ ? "READ" : "SEND";
}

double wire_limit_gigabits(const BenchOptions& options) {
  return options.gigabits * kMtu / (kMtu + overhead_bytes(options));
}

double wire_limit_gigabits(const BenchOptions& options, hca_wqe_op op, size_t bytes) {
  constexpr size_t kRethBytes = 16, kAethBytes = 4;
  const size_t packets = (bytes + kMtu - 1) / kMtu;
  const size_t extended = op == HCA_WQE_OP_WRITE  ? kRethBytes
                          : op == HCA_WQE_OP_READ ? kAethBytes * std::min<size_t>(packets, 2)
                                                  : 0;
  return options.gigabits * static_cast<double>(bytes) /
         (static_cast<double>(bytes + extended) +
          static_cast<double>(packets) * overhead_bytes(options));
}

std::vector<Rate> measure_streams(Bench& bench, const std::vector<Stream>& streams,
                                  const Load& load) {
  std::deque<Poster> posters;
  for (const Stream& stream : streams) posters.emplace_back(bench, stream, load);
  bench.run_until_quiet();
  bench.run_until("every request to complete", [&] {
    bool done = true;
    for (Poster& poster : posters) done &= poster.advance();
    return done;
  });

  std::vector<Rate> rates;
  rates.reserve(posters.size());
  for (Poster& poster : posters) rates.push_back(poster.finish());
  bench.run_until_quiet();
  return rates;
}

Rate measure_rate(Function& requester, Function& responder, const Load& load) {
  return measure_one_qp(requester, responder, load, false);
}

Rate measure_rate_both_ways(Function& a, Function& b, const Load& load) {
  return measure_one_qp(a, b, load, true);
}

void require_equal(const Buffer& a, const Buffer& b, const std::string& what) {
  if (a.bytes() != b.bytes()) throw std::runtime_error(what + " delivered wrong bytes");
}

}  // namespace tb

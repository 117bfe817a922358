#include "tb/bench/many_qps.h"

#include <deque>

namespace tb {
namespace {

constexpr uint32_t kDepth = 32;
constexpr size_t kLaneBytes = kDepth * kShortMessageBytes;
constexpr size_t kFewestMessages = 16384;

// One end's function, with a CQ and a buffer for all its QPs.
struct End {
  End(Bench& bench, unsigned node, unsigned vf, unsigned qps)
      : function(bench, node, vf + 1),
        cq(function, qps * kDepth),
        buffer(function, qps * kLaneBytes) {
    options.caps = {kDepth, 1, 1, 1, 0};
    options.send_cq = options.recv_cq = &cq;
    options.read_depth = options.responder_depth = 0;
    options.ack_timeout = 14;
  }

  Function function;
  Cq cq;
  Buffer buffer;
  QpOptions options;
};

struct Tenant {
  Tenant(Bench& bench, unsigned vf, unsigned qps) : a(bench, 0, vf, qps), b(bench, 1, vf, qps) {
    for (unsigned i = 0; i < qps; i++)
      links.emplace_back(a.function, b.function, a.options, b.options);
  }
  // Taking each object down would take as long as making it did.
  ~Tenant() {
    a.function.abandon();
    b.function.abandon();
  }
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;

  Lane lane(unsigned i) {
    return {&links[i].a, &links[i].b, a.buffer.part(i * kLaneBytes, kLaneBytes),
            b.buffer.part(i * kLaneBytes, kLaneBytes)};
  }

  void check(size_t messages_each) const {
    const size_t bytes = std::min(kLaneBytes, messages_each * kShortMessageBytes);
    for (size_t lane = 0; lane < a.buffer.size(); lane += kLaneBytes) {
      if (a.buffer.bytes(lane, bytes) != b.buffer.bytes(lane, bytes)) {
        throw std::runtime_error("WRITE delivered wrong bytes");
      }
    }
  }

  End a, b;
  std::deque<Connection> links;
};

}  // namespace

void add_many_qps(Report& report, BenchOptions options, unsigned vfs, unsigned qps) {
  options.vfs = vfs;
  Bench bench(options);
  std::deque<Tenant> tenants;
  for (unsigned vf = 0; vf < vfs; vf++) tenants.emplace_back(bench, vf, qps / vfs);
  Stream stream = {0, 1, {}};
  for (unsigned i = 0; i < qps; i++) stream.lanes.push_back(tenants[i % vfs].lane(i / vfs));

  Report::heading("64-byte WRITEs on " + std::to_string(qps) + " QPs of " + std::to_string(vfs) +
                  " VFs");
  const size_t messages = std::max<size_t>(kFewestMessages, qps * kDepth);
  for (const size_t batch : {kDepth, 1U}) {
    const size_t count = batch == 1 ? std::max<size_t>(kFewestMessages, 2 * qps) : messages;
    const Load load = {HCA_WQE_OP_WRITE, kShortMessageBytes, count - batch, batch, false, batch};
    const Rate rate = measure_streams(bench, {stream}, load).front();
    const std::string key =
        "write_64_" + std::to_string(qps) + (batch == 1 ? "_qps_single" : "_qps");
    report.add(key, batch == 1 ? "One at a time on each, all signalled" : "32 to a doorbell",
               rate.overall_cycles_per_message, "cycles", {Target::kAtMost, 8});
    report.add_stalls(key, rate.stalls);
    for (Tenant& tenant : tenants) {
      tenant.check(count / qps);
      tenant.a.buffer.randomize();
    }
  }
}

}  // namespace tb

// ECN, CNPs, the rate law, and priority flow control.
#include <numeric>

#include "tb/system/two_nodes.h"
#include "tb/traffic/incast.h"
#include "tb/traffic/traffic.h"

namespace tb {
namespace {

constexpr uint8_t kCnp = 0x81, kEcnBits = 3, kEcnCapable = 2;
constexpr unsigned kPriority = 3;
constexpr FlowShape kStream = {HCA_WQE_OP_WRITE, 4096, 1, 32};

class Congestion : public TwoNodes {
 protected:
  explicit Congestion(const BenchOptions& options = plain()) : TwoNodes(options) {}

  static BenchOptions plain() {
    BenchOptions options;
    options.vfs = 1;
    return options;
  }

  // From a pause's arrival at node 0 to the next packet of a WRITE that is posted just after it.
  uint64_t held_for_ns(const Frame& pause) {
    const Buffer from(a, 64), to(b, 64);
    Connection link(a, b);
    wire.clear();
    const uint64_t start_ns = bench.now_ns();
    bench.fabric().inject(0, pause);
    link.a.write(from.all(), to.all());
    link.a.send_cq().wait_ok();
    return wire.at(0).time_ns - start_ns;
  }
};

TEST_F(Congestion, MarksSlowTheirOwnQpUntilTheyStop) {
  Traffic traffic(bench);
  traffic.add(a, b, kStream);
  traffic.add(a, b, {HCA_WQE_OP_WRITE, 1024, 1, 1});
  traffic.start(10 * kMicrosecond);
  bool marks = true;
  filter([&](unsigned node, roce::Packet& packet) {
    EXPECT_EQ(packet.traffic_class & kEcnBits, kEcnCapable);
    if (marks && node == 0 && packet.payload.size() == 4096) packet.traffic_class |= kEcnBits;
    return true;
  });
  constexpr uint64_t kNs = 50 * kMicrosecond;
  traffic.run_for(2 * kNs);
  const std::vector<FlowTally> slowed = traffic.run_for(kNs);
  EXPECT_LT(slowed[0].gigabits(kNs), 10);
  EXPECT_LT(slowed[1].latency_ns(99), 4 * kMicrosecond);

  std::vector<Seen> cnps;
  for (const Seen& packet : sent_by(1)) {
    if (packet.opcode == kCnp) cnps.push_back(packet);
  }
  ASSERT_GE(cnps.size(), 5U);
  for (size_t i = 1; i < cnps.size(); i++) {
    EXPECT_EQ(cnps[i].qpn, cnps[0].qpn);
    EXPECT_GT(cnps[i].time_ns - cnps[i - 1].time_ns, (HCA_CNP_GAP_TICKS - 2) * 1024);
  }

  marks = false;
  uint64_t waited_ns = 0;
  while (traffic.run_for(kNs)[0].gigabits(kNs) < 50) ASSERT_LT(waited_ns += kNs, 3 * kMillisecond);
  traffic.finish();
  EXPECT_EQ(a.counter("rx_cnps"), b.counter("tx_cnps"));
  EXPECT_GE(b.counter("rx_congested"), cnps.size());
}

TEST_F(Congestion, APauseHoldsItsOwnPriorityForItsTime) {
  constexpr uint16_t kQuanta = 10000;
  constexpr double kNs = kQuanta * 5.12;
  EXPECT_NEAR(held_for_ns(make_pause(kPriority, kQuanta)), kNs + 1500, 1500);
  EXPECT_LT(held_for_ns(make_pause(kPriority + 1, kQuanta)), kNs / 10);
  EXPECT_EQ(a.counter("rx_pauses"), 2U);

  Function pf(bench, 0);
  change_share(pf, 0, [](hca_share& share) { share.has_pfc = false; });
  EXPECT_LT(held_for_ns(make_pause(kPriority, kQuanta)), kNs / 10);
}

class SlowHost : public Congestion {
 protected:
  SlowHost() : Congestion(options()) {}

  // Reads are as fast as ever, so that only the receiver is slow.
  static BenchOptions options() {
    return plain()
        .set("switch.pfc", "1")
        .set("pcie.posted_headers", "4")
        .set("pcie.posted_data", "64");
  }
};

TEST_F(SlowHost, PausesItsLinkAndLosesNothing) {
  NEEDS_PCIE();
  Traffic traffic(bench);
  traffic.add(a, b, {HCA_WQE_OP_WRITE, 65536, 1, 4});
  EXPECT_LT(traffic.measure(0, 100 * kMicrosecond)[0], 50);
  EXPECT_GT(b.counter("tx_pauses"), 1U);
  EXPECT_EQ(b.counter("rx_overflows"), 0U);
  EXPECT_EQ(b.counter("rx_packets"), sent_by(0).size());
  EXPECT_EQ(b.counter("pause_storms"), 0U);
}

TEST(LongIncast, FourSendersShareALinkWithoutLoss) {
  for (const bool ecn : {false, true}) {
    const Incast result = run_incast({}, ecn);
    const double total = std::accumulate(result.gigabits.begin(), result.gigabits.end(), 0.0);
    EXPECT_GT(total, 0.9 * result.limit_gigabits);
    for (const double each : result.gigabits) EXPECT_NEAR(each, total / 4, total / 40);
    EXPECT_EQ(result.dropped, 0U);
    EXPECT_EQ(result.pauses == 0 && result.longest_queue < 200'000, ecn);
  }
}

}  // namespace
}  // namespace tb

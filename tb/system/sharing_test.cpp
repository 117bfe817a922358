// Weights, rate caps and quotas, and what a bad neighbour costs. `make bench` has longer runs.
#include "tb/system/two_nodes.h"
#include "tb/traffic/neighbours.h"
#include "tb/traffic/traffic.h"

namespace tb {
namespace {

constexpr FlowShape kOneQp = {HCA_WQE_OP_WRITE, 4096, 1, 64};

class Sharing : public testing::Test {
 protected:
  static BenchOptions options() {
    BenchOptions options;
    options.vfs = 2;
    return options;
  }

  void set_weight(const Function& function, uint32_t weight) {
    change_share(pf, function.number(), [&](hca_share& share) { share.weight = weight; });
  }

  Bench bench{options()};
  Function pf{bench, 0}, one{bench, 0, 1}, other{bench, 0, 2}, far{bench, 1};
  Traffic traffic{bench};
};

TEST_F(Sharing, WeightsCountAndQpsDoNotAndAnIdleShareIsUsed) {
  set_weight(one, 3);
  Flow& heavy = traffic.add(one, far, kOneQp);
  traffic.add(other, far, {HCA_WQE_OP_WRITE, 1024, /*qps=*/6, /*depth=*/16});
  constexpr uint64_t kNs = 100 * kMicrosecond;
  traffic.start(40 * kMicrosecond);
  const std::vector<FlowTally> both = traffic.run_for(kNs);
  // Headers count too, and the shorter packets have more of them.
  EXPECT_NEAR(both[0].gigabits(kNs) / both[1].gigabits(kNs), 3.3, 0.2);
  heavy.stop();
  traffic.run_for(kNs / 2);
  EXPECT_GT(traffic.run_for(kNs / 2)[1].gigabits(kNs / 2), 80);
  traffic.finish();
}

TEST_F(Sharing, ReadResponsesCountAgainstTheShareOfTheirSender) {
  set_weight(other, 3);
  traffic.add(far, one, {HCA_WQE_OP_READ, 4096, /*qps=*/3, /*depth=*/16});
  traffic.add(other, far, kOneQp);
  const std::vector<double> gigabits = traffic.measure(30 * kMicrosecond, 100 * kMicrosecond);
  EXPECT_NEAR(gigabits[1] / gigabits[0], 3, 0.15);
  EXPECT_GT(gigabits[0] + gigabits[1], 93);
}

TEST_F(Sharing, ACapHoldsForRequestsAndResponsesToAnyDestinationTogether) {
  change_share(pf, one.number(), [](hca_share& share) { share.megabits = 40000; });
  traffic.add(one, far, {HCA_WQE_OP_WRITE, 4096, 1, 8});
  traffic.add(one, other, {HCA_WQE_OP_WRITE, 4096, 1, 2});
  traffic.add(far, one, {HCA_WQE_OP_READ, 4096, 1, 2});
  const std::vector<double> gigabits = traffic.measure(30 * kMicrosecond, 150 * kMicrosecond);
  EXPECT_NEAR(gigabits[0] + gigabits[1] + gigabits[2], 40, 0.8);
  for (const double each : gigabits) EXPECT_GT(each, 1);
}

TEST_F(Sharing, AQpThatWaitsForItsCapCanBeDestroyedAtOnce) {
  change_share(pf, one.number(), [](hca_share& share) { share.megabits = HCA_MIN_MEGABITS; });
  const Buffer from(one, 1 << 16), to(far, from.size());
  std::optional<Connection> link(std::in_place, one, far);
  link->a.write(from.all(), to.all());
  link->b.read(to.all(), from.all());
  bench.run_for(20 * kMicrosecond);
  const uint64_t start_ns = bench.now_ns();
  link.reset();
  EXPECT_LT(bench.now_ns() - start_ns, kMillisecond);
}

TEST_F(Sharing, AQuotaBindsOneVfAndOnlyThePfSetsIt) {
  const Connection held(one, far);  // A QP and two CQs.
  change_share(pf, one.number(), [](hca_share& share) {
    share.qps = share.mrs = 1;
    share.cqs = 3;
  });
  const auto exhausted = [](const std::function<void()>& make) {
    try {
      make();
    } catch (const DriverError& error) {
      return error.status() == HCA_STATUS_EXHAUSTED;
    }
    return false;
  };
  Cq cq(one);
  const Buffer buffer(one, 8);
  QpOptions on_cq;
  on_cq.send_cq = on_cq.recv_cq = &cq;
  EXPECT_TRUE(exhausted([&] { const Cq more(one); }));
  EXPECT_TRUE(exhausted([&] { const Buffer more(one, 8); }));
  EXPECT_TRUE(exhausted([&] { const Qp more(one, on_cq); }));
  EXPECT_FALSE(exhausted([&] { const Connection more(other, other); }));

  hca_share share{};
  ASSERT_EQ(hca_query_share(one.get(), 0, &share), HCA_STATUS_OK);
  EXPECT_EQ(share.cqs, 3U);
  EXPECT_EQ(hca_set_share(one.get(), 0, &share), HCA_STATUS_PF_ONLY);
  share.weight = 0;
  EXPECT_EQ(hca_set_share(pf.get(), 1, &share), HCA_STATUS_BAD_ATTRIBUTE);
}

void expect_little_harm(const std::vector<std::string>& neighbours, const VictimRun& run) {
  const VictimResult alone = suffer({}, "none", run);
  const double packet_ns = 8 * 4096 / alone.gigabits;
  for (const std::string& name : neighbours) {
    const VictimResult result = suffer({}, name, run);
    EXPECT_TRUE(name == "none" || result.misdeeds > 0) << name;
    EXPECT_GE(result.gigabits, 0.9 * result.fair_gigabits(alone)) << name;
    EXPECT_LE(result.p99_ns, alone.p99_ns + 5 * packet_ns) << name;
  }
}

TEST(Neighbours, BulkReadsCostLittle) {
  expect_little_harm({"bulk_reads"}, {40 * kMicrosecond, 12});
}

TEST(LongNeighbours, NorDoesAnyOther) {
  expect_little_harm(neighbour_names(), {150 * kMicrosecond, 100});
}

}  // namespace
}  // namespace tb

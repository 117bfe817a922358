// The embedded switch: traffic between the functions of one adapter.
#include "tb/system/two_nodes.h"
#include "tb/system/workload.h"
#include "tb/traffic/traffic.h"

namespace tb {
namespace {

class EmbeddedSwitch : public TwoNodes {
 protected:
  void expect_local_traffic_to_work() {
    const size_t packets = wire.size();
    Workload workload(a, local.a, sibling, local.b);
    workload.add_random(15, 20000);
    workload.run();
    for (size_t i = packets; i < wire.size(); i++) EXPECT_NE(wire[i].qpn, local.b.address().qpn);
  }

  Function sibling{bench, 0, 2};
  Connection local{a, sibling, roomy(256)};
};

TEST_F(EmbeddedSwitch, WorksWithTheCableOut) {
  bench.fabric().set_loss(1);
  wire.clear();
  expect_local_traffic_to_work();
  EXPECT_TRUE(wire.empty());
  EXPECT_GT(a.counter("loopback_packets"), 30U);
}

// On InfiniBand it runs out of credits, since no flow-control packet arrives.
TEST_F(EmbeddedSwitch, DoesNotWaitBehindABlockedPort) {
  QpOptions patient;
  patient.ack_timeout = 0;
  const Buffer from(a, 1 << 18), to(b, from.size());
  std::deque<Connection> blocked;
  while (blocked.size() < 2) blocked.emplace_back(a, b, patient);
  const auto block = [&](bool on) {
    if (BenchOptions::default_link == LinkType::kInfiniband) {
      return bench.fabric().set_flow_loss(on ? 1 : 0);
    }
    bench.fabric().inject(0, make_pause(SwitchConfig().priority, on ? 0xffff : 0));
  };

  block(true);
  for (Connection& link : blocked) link.a.write(from.all(), to.all());
  bench.run_for(20 * kMicrosecond);
  const size_t packets = wire.size();
  expect_local_traffic_to_work();
  EXPECT_EQ(wire.size(), packets) << "the port was not blocked";
  EXPECT_LT(packets, 2 * 64U);

  block(false);
  for (Connection& link : blocked) link.a.send_cq().wait_ok();
  EXPECT_EQ(to.bytes(), from.bytes());
}

TEST_F(EmbeddedSwitch, AReceiverThatIsNotReadyHoldsUpNoOther) {
  Function pf(bench, 0);
  FlowShape stuck = {HCA_WQE_OP_SEND, 4096, /*qps=*/2, /*depth=*/4};
  stuck.has_receives = false;
  Traffic traffic(bench);
  traffic.add(a, pf, stuck);
  traffic.start();
  expect_local_traffic_to_work();
  EXPECT_GT(a.counter("rx_not_ready"), 2U);
}

}  // namespace
}  // namespace tb

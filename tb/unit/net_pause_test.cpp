// The pauses that the port sends. The system tests show those that it obeys.
#include <gtest/gtest.h>

#include "net_bench.h"

namespace tb {
namespace {

TEST(NetPause, AStalledHostPausesTheLinkOnlyForAWhile) {
  if (PROFILE_HAS_CONGESTION_CONTROL == 0) GTEST_SKIP() << "the profile has no PFC";
  constexpr unsigned kPriority = 5, kMostTicks = 1000;
  NetBench bench;
  bench.set_time(0);
  hca_pause_context setup{};
  setup.enabled = 1;
  setup.priority_number = kPriority;
  setup.quantum = 328;  // Of 100 Gb/s: the longest pause is 328 ticks.
  setup.most_ticks = kMostTicks;
  bench.write_table(HCA_TABLE_ID_PORT, HCA_PORT_ENTRY_PAUSE, &setup, sizeof setup);
  const Path path = bench.add_path(2);
  const auto fill = [&] {
    bench.pace.transport_rx = 0;
    for (int i = 0; i < 11; i++)
      bench.arrive(roce::build(bench.incoming(path, roce::kSendOnly, 4096)));
    bench.settle();
  };
  const auto asked = [&] {
    Frame frame = bench.wire.back();
    frame.resize(kMinFrameBytes);  // As the MAC does.
    return pause_quanta(frame, kPriority);
  };

  fill();
  ASSERT_EQ(bench.wire.size(), 1U);
  EXPECT_EQ(asked(), 0xffff);
  uint32_t tick = 0, renewed = 0;
  while (asked() != 0 && tick < 2 * kMostTicks) {
    const size_t frames = bench.wire.size();
    bench.set_time(++tick);
    for (int cycle = 0; cycle < 4; cycle++) bench.tick();
    if (bench.wire.size() != frames) renewed = tick;
    ASSERT_LT(tick - renewed, 328U / 2);
  }
  EXPECT_EQ(tick, kMostTicks);
  EXPECT_EQ(bench.count(HCA_NET_COUNTER_PAUSE_STORMS), 1U);

  // It may pause again only once the host has caught up.
  bench.set_time(10 * kMostTicks);
  bench.settle();
  EXPECT_EQ(asked(), 0);
  bench.pace.transport_rx = 1;
  bench.settle();
  EXPECT_EQ(bench.delivered.size(), 11U);
  fill();
  EXPECT_EQ(asked(), 0xffff);
  bench.pace.transport_rx = 1;
  bench.settle();
  EXPECT_EQ(asked(), 0);
  EXPECT_EQ(bench.count(HCA_NET_COUNTER_TX_PAUSES), bench.wire.size());
}

}  // namespace
}  // namespace tb

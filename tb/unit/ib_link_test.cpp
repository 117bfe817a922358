// The InfiniBand link layer over packet cables.
#include <cstdlib>
#include <string>

#include "ib_checks.h"
#include "tb/models/pcap_file.h"

namespace tb::ib {
namespace {

Beat link_packet() {
  Beat beat;
  beat.link = true;
  return beat;
}

// The VL of each data packet that a port has sent, as digits.
std::string vls_sent(const Port& port) {
  std::string vls;
  for (const Port::Sent& sent : port.sent) vls += "0123456789abcdef"[vl_of(sent.packet)];
  return vls;
}

class IbStates : public testing::Test, protected Bench {
 protected:
  IbStates() : Bench(/*use_lanes=*/false) { settle(); }
};

class IbLink : public IbStates {
 protected:
  IbLink() { activate(); }

  // Lets a's packets gather in its buffers, and then sends them under these tables.
  void release(const Port::Table& high, const Port::Table& low) {
    a.set_tables({}, {});
    settle();
    a.sent.clear();
    a.set_tables(high, low);
    settle();
  }
};

TEST_F(IbLink, AcceptsCapturedPacketsAndRegeneratesTheirVcrcs) {
  const char* vectors = std::getenv("VECTORS");
  if (vectors == nullptr || *vectors == '\0') GTEST_SKIP() << "VECTORS is not set";
  for (const Packet& captured : read_pcap(std::string(vectors) + "/ib/infiniband.pcap")) {
    const Packet bare(captured.begin(), captured.end() - 2);
    b.forge(captured);
    if (vl_of(bare) == 15) a.send_smp(on_vl(bare, 3));
    if (vl_of(bare) != 15) a.send(on_vl(bare, 3));
    settle();
    EXPECT_SO(std::exchange(a.received[vl_of(bare)], {}) == Packets{bare});
    EXPECT_SO(!a.sent.empty() && a.sent.back().packet == captured);
    EXPECT_SO(sealed(bare) == captured);
  }
  EXPECT_IS(a.counters[kRcvPackets], 43);
}

TEST_F(IbLink, SendsTheWorkedExampleOfAFlowControlPacket) {
  send(a, 5, 0x10d, kShortest);
  send(b, 5, 0x21b - kBufferBlocks, kShortest);
  settle();
  a.sent_flow.clear();
  wait(kMs);
  ASSERT_EQ(a.sent_flow.size(), kDataVls);
  EXPECT_SO(a.sent_flow[5].packet == Packet({0x01, 0x0d, 0x52, 0x1b, 0xf9, 0xc9}));
}

TEST_F(IbLink, CarriesEveryLengthOnEveryVlAndCountsIt) {
  a.stall_percent = b.stall_percent = 30;
  std::array<Packets, 16> expected;
  uint64_t words = 0, count = 0;
  for (size_t bytes = kShortest; bytes <= kLongest; bytes += bytes % 4096 < 380 ? 4 : 372) {
    const unsigned vl = random() % kDataVls;
    a.send(on_vl(expected[vl].emplace_back(packet(vl, bytes)), random() % 16));
    if (bytes <= 380) a.send_smp(on_vl(expected[15].emplace_back(packet(15, bytes)), 0));
    words += bytes / 4 * (bytes <= 380 ? 2 : 1);
    count += bytes <= 380 ? 2 : 1;
  }
  settle();
  EXPECT_SO(b.received == expected);
  for (const Port::Sent& sent : a.sent) {
    EXPECT_SO(sent.packet == sealed({sent.packet.begin(), sent.packet.end() - 2}));
  }
  EXPECT_IS(a.counters[kXmitPackets], count);
  EXPECT_IS(a.counters[kXmitWords], words);
  EXPECT_IS(b.counters[kRcvPackets], count);
  EXPECT_IS(b.counters[kRcvWords], words);
  expect_nothing_queued(a);
}

TEST_F(IbLink, MapsServiceLevelsToVls) {
  a.pins.operational_vls_i = 3;
  a.pins.sl_to_vl_i = 0x4f03;
  const Packet first = send(a, 0, 1, 100)[0], second = send(a, 1, 1, 100)[0];
  send(a, 2, 1, 100);  // To VL15.
  send(a, 3, 1, 100);  // To a VL that is not operational.
  settle();
  EXPECT_SO(b.received[3] == Packets{on_vl(first, 3)});
  EXPECT_SO(b.received[0] == Packets{on_vl(second, 0)});
  EXPECT_IS(a.sent.size(), 2);
  EXPECT_IS(a.counters[kXmitDiscards], 2);
  expect_nothing_queued(a);
}

// Each breaks one rule at an MTU of 1,024, on a data VL and on VL15 alike.
Packets malformed(Bench& bench, unsigned vl) {
  Packets packets(7, bench.packet(vl, 128));
  packets[0][0] |= 1;         // LVer.
  packets[1][1] &= ~2;        // A raw packet.
  packets[2][5]++;            // Shorter than its PktLen,
  packets[3][5]--;            // longer,
  packets[4].resize(64);      // a whole beat shorter,
  packets[5].resize(16'512);  // and so much longer that a count of its bytes might wrap.
  packets[6][5] = 0;
  packets.push_back(bench.packet(vl, kShortest - 4));
  packets.push_back(bench.packet(vl, (vl == 15 ? 256 : 1024) + 128));
  packets.push_back(bench.packet(vl, vl == 15 ? kSmpBytes : 60));
  packets.back()[1] |= 1;  // A GRH where none may be, or where none fits.
  return packets;
}

TEST_F(IbLink, SendsNothingMalformedOrCancelled) {
  a.pins.mtu_i = 3;
  for (const Packet& bad : malformed(*this, 1)) a.send(bad);
  for (const Packet& bad : malformed(*this, 15)) a.send_smp(bad);
  a.send({packet(1, 512), /*cancelled=*/true});
  a.send({packet(1, 8), /*cancelled=*/true});
  const Packet good = packet(1, 1024 + 124), smp = packet(15, kSmpBytes);
  a.send(good);
  a.send_smp(smp);
  settle();
  EXPECT_IS(a.sent.size(), 2);
  EXPECT_SO(b.received[1] == Packets{good} && b.received[15] == Packets{smp});
  EXPECT_IS(a.counters[kXmitDiscards], 20);
  expect_nothing_queued(a);
}

TEST_F(IbLink, DropsAndCountsWhatArrivesMalformed) {
  b.pins.mtu_i = b.pins.operational_vls_i = 3;
  a.cable.bytes_per_cycle = 100'000;
  uint64_t errors = 0;
  const auto refuse = [&](const Packet& bad, const Beat& like) {
    const Packet good = packet(1, 1024 + 124);
    a.forge(bad, like);
    a.forge(sealed(good));
    settle();
    errors += like.marked ? 0 : 1;
    EXPECT_IS(b.counters[kRcvErrors], errors);
    EXPECT_SO(std::exchange(b.received[1], {}) == Packets{good} && b.received[15].empty());
  };
  for (const unsigned vl : {1, 15}) {
    for (const Packet& bad : malformed(*this, vl)) refuse(sealed(bad), {});
    for (const size_t byte : {2, 70, 128, 129}) {
      Packet spoiled = sealed(packet(vl, 128));
      spoiled[byte] ^= 0x10;
      refuse(spoiled, {});
    }
  }
  refuse(sealed(packet(4, 128)), {});  // Not operational,
  refuse(sealed(packet(9, 128)), {});  // and not there at all.
  Beat flags;
  flags.bad = true;
  refuse(sealed(packet(1, 128)), flags);
  flags.marked = true;
  refuse(sealed(packet(1, 128)), flags);
  EXPECT_IS(b.counters[kRcvMarked], 1);

  // Had any of these counted, its Op would have taken the port out of Active.
  refuse({0x10, 0, 0x02, 0, 0, 0}, link_packet());
  refuse(sealed({0x20, 0, 0x02, 0}), link_packet());
  refuse(sealed({0x10, 0, 0xf2, 0}), link_packet());
  refuse(sealed({0x10, 0, 0x02, 0, 0, 0, 0, 0}), link_packet());
  refuse(sealed({0x10, 0, 0x02, 0}), {});
  EXPECT_SO(both_are(kActive));
  expect_whole_credit(*this, a, b, 1);
}

TEST_F(IbLink, DropsWhatExceedsTheCreditOrVl15sBuffer) {
  b.pins.rx_hold_i = 1;
  b.pins.smp_rx_ready_i = 0;
  Packets packets, smps;
  for (int i = 0; i < 20; i++) {
    a.forge(sealed(packets.emplace_back(packet(0, 2048))));  // 33 blocks, with its VCRC.
    a.forge(sealed(smps.emplace_back(packet(15, kSmpBytes))));
  }
  run(1000);
  b.pins.rx_hold_i = 0;
  b.pins.smp_rx_ready_i = 1;
  settle();
  packets.resize(kBufferBlocks / 33);
  smps.resize(13);  // Twelve and most of another, with the beat that is on offer.
  EXPECT_SO(b.received[0] == packets);
  EXPECT_SO(b.received[15] == smps);
  EXPECT_IS(b.counters[kOverruns], 20 - packets.size());
  EXPECT_IS(b.counters[kVl15Dropped], 20 - smps.size());
}

TEST_F(IbLink, SharesTheWireByWeight) {
  a.set_tables({}, {});
  for (unsigned vl = 0; vl < 4; vl++) send(a, vl, 8, 252);  // Four blocks each.
  release({}, {{3, 0}, {0, 12}, {1, 4}, {2, 5}, {15, 9}, {1, 1}});
  EXPECT_EQ(vls_sent(a), "000122100012210012211221");
}

TEST_F(IbLink, GivesLowPriorityATurnAfterTheHighLimit) {
  const std::array<std::pair<unsigned, const char*>, 4> cases{
      {{0, "010101000000"}, {1, "000010000101"}, {2, "000000001011"}, {255, "000000000111"}}};
  for (const auto& [limit, order] : cases) {
    a.pins.high_limit_i = limit;
    a.set_tables({}, {});
    send(a, 0, 9, 1020);
    send(a, 1, 3, 1020);
    release({{0, 255}}, {{1, 255}});
    EXPECT_EQ(vls_sent(a), order);
    send(a, 1, 1, 1020);  // Starts the count afresh.
    settle();
  }
}

TEST_F(IbLink, SendsVl15AheadOfWaitingData) {
  a.cable.bytes_per_cycle = 4;
  send(a, 0, 3, 1024);
  run(100);
  a.send_smp(packet(15, kSmpBytes));
  a.send_smp(packet(15, kSmpBytes));
  settle();
  EXPECT_EQ(vls_sent(a), "0ff00");
}

TEST_F(IbLink, ABlockedVlStopsNoOther) {
  a.set_tables({{0, 255}}, {{1, 1}});
  a.pins.high_limit_i = 255;
  b.pins.rx_hold_i = 1;
  const Packets blocked = send(a, 0, 30, 4096);
  settle();
  EXPECT_WITHIN(a.pins.queued_o[0], kBufferBlocks - 66, kBufferBlocks);
  EXPECT_SOME(a.counters[kXmitWait]);

  const uint64_t start = cycle;
  const Packets free = send(a, 1, 30, 4096);
  a.send_smp(packet(15, kSmpBytes));
  settle();
  EXPECT_SO(b.received[1] == free && b.received[15].size() == 1 && b.received[0].empty());
  EXPECT_WITHIN(cycle - start, 0, 30 * 4100 / 50 + 250);

  b.pins.rx_hold_i = 0;
  settle();
  EXPECT_SO(b.received[0] == blocked);
}

TEST_F(IbLink, FillsTheWireInBothDirectionsFromOneVl) {
  for (const size_t payload : {4096, 64}) {
    const size_t count = payload == 64 ? 2000 : 100, headers = payload == 64 ? 40 : 24;
    a.sent.clear();
    for (Port* port : ports()) send(*port, 0, count, payload + headers);
    settle();
    ASSERT_EQ(a.sent.size(), count);
    const double cycles =
        static_cast<double>(a.sent.back().cycle - a.sent[0].cycle) / (count - 1.0);
    const double gbps = 8.0 * payload / cycles / kCycleNs;
    std::printf("%zu bytes: %.2f cycles a packet, %.1f Gb/s of payload\n", payload, cycles, gbps);
    EXPECT_SO(payload == 64 ? cycles < 2.3 : gbps > 98.5);
  }
  EXPECT_IS(a.counters[kXmitWait] + b.counters[kOverruns], 0);

  const uint64_t start = cycle;
  send(a, 1, 1, 104);
  EXPECT_SO(run_until([&] { return !b.received[1].empty(); }, kUs));
  EXPECT_WITHIN(cycle - start - a.cable.delay_cycles, 0, 16);
}

TEST_F(IbLink, LeaksNoCreditWhenPacketsOfBothKindsAreLost) {
  for (Port* port : ports()) port->cable.data_loss = port->cable.link_loss = 0.5;
  a.stall_percent = b.stall_percent = 20;
  const Traffic traffic(*this, 150, kLongest);
  // Only the wake-ups that the ports ask for move time on.
  EXPECT_SO(run_until([&] { return a.sent.size() + b.sent.size() == 600; }, 1000 * kMs));
  settle();
  EXPECT_WITHIN(traffic.missing(), 200, 400);
  for (Port* port : ports()) port->cable.data_loss = port->cable.link_loss = 0;
  expect_whole_credit(*this, a, b, 0);
  expect_whole_credit(*this, b, a, 1);
}

TEST_F(IbLink, AsksToBeWokenOnlyWhileAPacketLacksCredit) {
  a.sent_flow.clear();
  EXPECT_SO(!a.pins.busy_o && !a.pins.wake_valid_o);
  wait(1000 * kMs);
  EXPECT_IS(a.sent_flow.size(), kDataVls);

  a.pins.flow_period_i = 4;
  a.sent_flow.clear();
  run(10 * (4 << kTickShift) / kCycleNs + 100);
  EXPECT_IS(a.sent_flow.size(), 10 * kDataVls);

  a.pins.flow_period_i = kFlowPeriodTicks;
  a.cable.data_loss = 1;
  send(a, 0, 8, 4096);
  settle();
  EXPECT_IS(a.sent.size(), 7);
  EXPECT_SO(run_until([&] { return a.sent.size() == 8; }, (kFlowPeriodTicks + 1) << kTickShift));
  EXPECT_SO(!a.pins.wake_valid_o);
}

TEST_F(IbStates, InitializePassesOnlyVl15AndFlowControl) {
  request(a, kActive);
  EXPECT_SO(both_are(kInitialize));
  EXPECT_SO(a.sent_flow.at(0).packet == sealed({0x10, 0x00, 0x02, 0x00}));
  send(a, 0, 3, 200);
  a.send_smp(packet(15, kSmpBytes));
  settle();
  a.forge(sealed(packet(0, 200)));
  settle();
  EXPECT_EQ(vls_sent(a), "f");
  EXPECT_SO(b.received[0].empty() && b.received[15].size() == 1);
  EXPECT_IS(a.counters[kXmitDiscards], 3);
  EXPECT_IS(b.counters[kRcvTooEarly], 1);
  expect_nothing_queued(a);
}

TEST_F(IbStates, ArmedSendsNoDataAndGoesActiveOnAGoodDataPacket) {
  for (Port* port : ports()) request(*port, kArmed);
  EXPECT_IS(b.sent_flow.back().packet[0] >> 4, 0);
  send(b, 0, 1, 200);
  a.send_smp(packet(15, kSmpBytes));
  a.forge(packet(0, 200));  // It has no VCRC.
  settle();
  EXPECT_SO(both_are(kArmed) && b.sent.empty());

  request(a, kActive);
  const Packets packets = send(a, 0, 1, 200);
  settle();
  EXPECT_SO(both_are(kActive) && b.received[0] == packets);
  request(a, kArmed);
  EXPECT_SO(both_are(kActive));
}

TEST_F(IbStates, OnlyActiveRidesOutALossOfTheLink) {
  request(b, kArmed);
  a.pins.wire_up_i = b.pins.wire_up_i = 0;
  EXPECT_SO(both_are(kDown, 2 * kCycleNs));
  a.pins.wire_up_i = b.pins.wire_up_i = 1;
  activate();

  Packets packets = send(a, 0, 3, 4096);
  run(125);  // The first is both leaving and arriving.
  a.pins.wire_up_i = b.pins.wire_up_i = 0;
  wait(9 * kMs);
  a.pins.wire_up_i = b.pins.wire_up_i = 1;
  settle();
  packets.erase(packets.begin());
  EXPECT_SO(both_are(kActive) && b.received[0] == packets);
  EXPECT_IS(a.counters[kXmitDiscards], 1);
  EXPECT_IS(b.counters[kRcvErrors], 1);

  const uint64_t start = now_ns;
  a.pins.wire_up_i = b.pins.wire_up_i = 0;
  send(a, 0, 20, 4096);
  EXPECT_SO(both_are(kDown, 20 * kMs));
  EXPECT_WITHIN(now_ns - start, 10 * kMs - 2 * kUs, 10 * kMs + 2 * kUs);
  settle();
  EXPECT_IS(a.counters[kXmitDiscards], 1 + 20);
  a.pins.wire_up_i = b.pins.wire_up_i = 1;
  activate();
  expect_whole_credit(*this, a, b, 0);
}

TEST_F(IbLink, StartsAfreshWithAPeerThatWasSetDown) {
  a.pins.rx_hold_i = 1;
  const Packets held = send(b, 0, 5, 4096);
  send(a, 0, 20, 4096);
  run(800);
  request(a, kDown);
  EXPECT_SO(both_are(kInitialize));
  activate();
  b.sent.clear();
  send(b, 0, 5, 4096);
  settle();
  EXPECT_IS(b.sent.size(), 2);  // What is still held has its credit withheld.
  a.pins.rx_hold_i = 0;
  settle();
  EXPECT_SO(a.received[0].size() == 10 && a.received[0][4] == held[4]);
  expect_whole_credit(*this, a, b, 0);
  expect_whole_credit(*this, b, a, 0);
}

TEST_F(IbLink, EmptiesAVlThatStopsBeingOperational) {
  a.set_tables({}, {{0, 1}});
  send(a, 2, 4, 1024);
  settle();
  a.pins.operational_vls_i = 2;
  const Packets packets = send(a, 0, 4, 1024);
  settle();
  EXPECT_SO(b.received[0] == packets && b.received[2].empty());
  EXPECT_IS(a.counters[kXmitDiscards], 4);
  expect_nothing_queued(a);
}

}  // namespace
}  // namespace tb::ib

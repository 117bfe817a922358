#include "net_receive.h"

#include <algorithm>

namespace tb {
namespace {

using roce::kBthOffset;
using roce::kIpOffset;
using roce::kUdpOffset;

bool is_subsequence(const std::vector<Frame>& some, const std::vector<Frame>& all) {
  auto next = all.begin();
  for (const Frame& frame : some) {
    next = std::find(next, all.end(), frame);
    if (next == all.end()) return false;
    ++next;
  }
  return true;
}

TEST_F(NetReceive, TakesEveryFormatOpcodeAndLengthBackToBack) {
  for (const Format format : formats()) {
    for (const hca_service service : {HCA_SERVICE_UD, HCA_SERVICE_UC, HCA_SERVICE_RC}) {
      path = bench.add_path(kQp, service, format);
      for (size_t bytes = 0; bytes <= kDataBytes + 8; bytes++) {
        for (const uint8_t opcode : opcodes(service)) arrive(packet(opcode, bytes));
      }
      bench.settle();
    }
  }
  for (const size_t bytes : {511, 512, 513, 1023, 1024, 1025, 2047, 2048, 2049, 4095, 4096}) {
    arrive(packet(roce::kSendMiddle, bytes));
    arrive(packet(roce::kWriteOnlyImm, bytes));
  }
  bench.settle();

  ASSERT_EQ(bench.delivered.size(), expected.size());
  for (size_t i = 0; i < expected.size(); i++) ASSERT_EQ(bench.delivered[i], expected[i]) << i;
  EXPECT_EQ(bench.count(HCA_NET_COUNTER_RX_PACKETS), expected.size());
  EXPECT_EQ(bench.count(HCA_NET_COUNTER_RX_FRAMES), expected.size());
  EXPECT_FALSE(bench.busy());
}

TEST_F(NetReceive, DropsMalformedPacketsThatHaveRightChecksums) {
  const roce::Packet empty = packet(roce::kSendOnly, 0);
  const roce::Packet send = packet(roce::kSendOnly, 12);
  roce::Packet ack = packet(roce::kAck), read = packet(roce::kReadRequest);
  ack.payload = read.payload = {1, 2, 3, 4};
  Frame unaligned = roce::build(send);
  unaligned[kUdpOffset + 5]--;
  unaligned[kIpOffset + 3]--;
  roce::fix_ip_checksum(unaligned);
  roce::fix_icrc(unaligned);
  Frame wrong_checksum = roce::build(send);
  wrong_checksum[kIpOffset + 10]++;

  for (const Frame& frame : {
           edited(send, kIpOffset, 0x65),               // IP version.
           edited(send, kIpOffset, 0x46),               // IP options.
           edited(send, kIpOffset + 6, 0x20),           // More fragments.
           edited(send, kIpOffset + 7, 1),              // Fragment offset.
           edited(send, kUdpOffset + 5, 40),            // UDP length.
           edited(send, kBthOffset + 1, 0x41),          // Transport version.
           edited(send, kBthOffset, roce::kWriteOnly),  // No room for the RETH.
           edited(empty, kBthOffset, roce::kAck),       // No room for the AETH.
           edited(empty, kBthOffset + 1, 0x50),         // A pad and no payload.
           roce::build(packet(roce::kSendOnly, 4097)),
           roce::build(packet(roce::kSendOnly, 8192 + 64)),
           roce::build(packet(roce::kSendOnly, 65000)),
           roce::build(ack),
           roce::build(read),
           unaligned,
           wrong_checksum,
       }) {
    expect_dropped(frame, HCA_NET_COUNTER_RX_MALFORMED);
  }
}

TEST_F(NetReceive, CountsEachOtherReasonForADrop) {
  expect_dropped(roce::build(packet()), HCA_NET_COUNTER_RX_MAC_ERRORS, /*mac_error=*/true);
  expect_dropped(arp(60), HCA_NET_COUNTER_RX_MAC_ERRORS, /*mac_error=*/true);
  expect_dropped(edited(packet(), 12, 0x88), HCA_NET_COUNTER_RX_OTHER_PROTOCOL);
  expect_dropped(edited(packet(), kIpOffset + 9, 6), HCA_NET_COUNTER_RX_OTHER_PROTOCOL);
  expect_dropped(edited(packet(), kUdpOffset + 3, 0), HCA_NET_COUNTER_RX_OTHER_PROTOCOL);
  for (const uint8_t opcode : {0x44, 0x80, 0xa4, 0xff}) {
    expect_dropped(roce::build(packet(opcode)), HCA_NET_COUNTER_RX_OTHER_SERVICE);
  }
  expect_dropped(roce::build(packet(0x81)), kCnpCounter);
}

TEST_F(NetReceive, PassesUnknownRcOpcodesUpWithTheirPayload) {
  arrive(packet(0x15, 28));
  for (uint8_t opcode = 0x18; opcode < 0x20; opcode++) arrive(packet(opcode, 28));
  bench.settle();
  EXPECT_EQ(bench.delivered, expected);
}

TEST_F(NetReceive, TakesTheHeadersOfFeaturesThatItLacksForPayload) {
  if (PROFILE_HAS_ATOMICS != 0 || PROFILE_HAS_FAST_KEYS != 0) GTEST_SKIP() << "it has them";
  bench.arrive(roce::build(packet(roce::kFetchAdd)));
  bench.arrive(roce::build(packet(roce::kSendOnlyInv, 0)));
  bench.settle();
  ASSERT_EQ(bench.delivered.size(), 2U);
  EXPECT_EQ(roce::parse(bench.delivered[0]).value_or(roce::Packet{}).payload.size(), 28U);
  EXPECT_EQ(roce::parse(bench.delivered[1]).value_or(roce::Packet{}).payload.size(), 4U);
}

TEST_F(NetReceive, DropsAtomicsThatHaveAPayloadOrLackOperands) {
  if (PROFILE_HAS_ATOMICS == 0) GTEST_SKIP() << "the profile has no atomics";
  for (const uint8_t opcode : {roce::kAtomicAck, roce::kCompareSwap, roce::kFetchAdd}) {
    roce::Packet laden = packet(opcode);
    laden.payload = {1, 2, 3, 4};
    expect_dropped(roce::build(laden), HCA_NET_COUNTER_RX_MALFORMED);
    expect_dropped(edited(packet(roce::kSendOnly, 8), kBthOffset, opcode),
                   HCA_NET_COUNTER_RX_MALFORMED);
  }
}

TEST_F(NetReceive, DropsOpcodesThatTheServiceLacks) {
  for (const hca_service service : {HCA_SERVICE_UC, HCA_SERVICE_UD}) {
    path = bench.add_path(kQp, service);
    const std::vector<uint8_t> good = opcodes(service);
    for (uint8_t opcode = 0; opcode < 0x20; opcode++) {
      if (std::find(good.begin(), good.end(), opcode) != good.end()) continue;
      expect_dropped(roce::build(packet(opcode)), HCA_NET_COUNTER_RX_BAD_OPCODE);
    }
  }
}

TEST_F(NetReceive, MarksPacketsOfAnotherServiceThanTheirQps) {
  for (const hca_service service : {HCA_SERVICE_RC, HCA_SERVICE_UC, HCA_SERVICE_UD}) {
    path = bench.add_path(kQp, service);
    for (const uint8_t other : {roce::kRc, roce::kUc, roce::kUd}) {
      if (other == roce::service_of(packet().opcode)) continue;
      expect_marked(HCA_NET_COUNTER_RX_WRONG_SERVICE,
                    [&](auto& p) { p.opcode = other | roce::kSendOnly; });
    }
  }
}

TEST_F(NetReceive, MarksPacketsThatDoNotMatchTheirPath) {
  for (int bit = 0; bit < 48; bit++) {
    const uint64_t flip = uint64_t{1} << bit;
    expect_marked(HCA_NET_COUNTER_RX_WRONG_ADDRESS, [&](auto& p) { p.destination_mac ^= flip; });
    if (bit >= 32) continue;
    expect_marked(HCA_NET_COUNTER_RX_WRONG_ADDRESS, [&](auto& p) { p.destination_ip ^= flip; });
    expect_marked(HCA_NET_COUNTER_RX_WRONG_SOURCE, [&](auto& p) { p.source_ip ^= flip; });
    if (bit < 24) expect_marked(HCA_NET_COUNTER_RX_UNKNOWN_QP, [&](auto& p) { p.qpn ^= flip; });
    if (bit < 15) expect_marked(HCA_NET_COUNTER_RX_WRONG_PKEY, [&](auto& p) { p.pkey ^= flip; });
  }
}

TEST_F(NetReceive, NeedsOneFullMemberOfAValidPartition) {
  struct Case {
    uint16_t ours, theirs;
    bool accepted;
  };
  for (const Case& pkeys : {Case{0x8005, 0x0005, true}, Case{0x0005, 0x8005, true},
                            Case{0x0005, 0x0005, false}, Case{0x8000, 0x8000, false}}) {
    path.pkey = pkeys.ours;
    bench.write_path(kQp, path);
    roce::Packet sent = packet();
    sent.pkey = pkeys.theirs;
    bench.arrive(roce::build(sent));
    if (pkeys.accepted) expected.push_back(transport_view(sent));
    bench.settle();
  }
  EXPECT_EQ(bench.delivered, expected);
  EXPECT_EQ(bench.count(HCA_NET_COUNTER_RX_WRONG_PKEY), 2U);
}

TEST_F(NetReceive, StopsQueuedPacketsWhenTheirPathIsWithdrawn) {
  bench.pace.transport_rx = 0;
  for (int i = 0; i < 10; i++) arrive(packet());
  bench.settle();
  path.valid = 0;
  bench.write_path(kQp, path);
  bench.pace.transport_rx = 1;
  bench.settle();
  EXPECT_EQ(bench.discarded, 8U);  // Two had entered the check.
}

TEST_F(NetReceive, ChecksAWaitingPacketByItsOwnPathAfterAnotherQpHasSent) {
  const Path other = bench.add_path(0);
  bench.pace.transport_rx = 0;
  for (int i = 0; i < 3; i++) arrive(packet());
  bench.settle();
  bench.send(0, bench.outgoing(other, roce::kAck, 0));
  bench.settle();
  bench.pace.transport_rx = 1;
  bench.settle();
  EXPECT_EQ(bench.delivered, expected);
}

TEST_F(NetReceive, DropsWhatOverflowsItsQueueAndRecovers) {
  constexpr size_t kCapacity = PROFILE_RX_PACKETS;
  bench.pace.transport_rx = 0;
  for (size_t i = 0; i < 2 * kCapacity; i++) arrive(packet());
  bench.settle();
  const uint64_t dropped = bench.count(HCA_NET_COUNTER_RX_OVERFLOWS);
  ASSERT_GT(dropped, 0U);
  ASSERT_LE(dropped, kCapacity);
  expected.resize(expected.size() - dropped);

  bench.pace.transport_rx = 1;
  bench.settle();
  arrive(packet());
  bench.settle();
  EXPECT_EQ(bench.delivered, expected);
}

TEST_F(NetReceive, DropsWhatOverflowsItsRingButStillTakesAcks) {
  constexpr size_t kRows = (4154 + kDataBytes - 1) / kDataBytes;
  constexpr size_t kFit = PROFILE_RX_BUFFER_BYTES / kDataBytes / kRows;
  bench.pace.release = 0;
  for (size_t i = 0; i < kFit; i++) arrive(packet(roce::kSendMiddle, 4096));
  for (int i = 0; i < 3; i++) bench.arrive(roce::build(packet(roce::kSendMiddle, 4096)));
  arrive(packet(roce::kAck));
  bench.settle();
  bench.pace.release = 1;
  bench.settle();
  arrive(packet(roce::kSendMiddle, 4096));
  bench.settle();

  EXPECT_TRUE(bench.delivered == expected);
  EXPECT_EQ(bench.count(HCA_NET_COUNTER_RX_OVERFLOWS), 3U);
}

TEST_F(NetReceive, DeliversOnlyWholePacketsUnderOverload) {
  bench.pace.release = 0.4;
  for (int i = 0; i < 1500; i++) {
    arrive(packet(bench.below(roce::kAck + 1), bench.below(i % 4 != 0 ? 200 : 4097)));
  }
  bench.settle();

  EXPECT_TRUE(is_subsequence(bench.delivered, expected));
  EXPECT_GT(bench.count(HCA_NET_COUNTER_RX_OVERFLOWS), 0U);
  EXPECT_EQ(bench.delivered.size() + bench.count(HCA_NET_COUNTER_RX_OVERFLOWS), expected.size());
}

TEST_F(NetReceive, OffersADescriptorWithinEightCyclesOfTheLastBeat) {
  const Frame frame = roce::build(packet(roce::kWriteOnly, 64));
  const uint64_t last_beat = bench.cycle() + (frame.size() - 1) / kDataBytes;
  bench.arrive(frame);
  bench.settle();
  EXPECT_EQ(bench.first_descriptor_cycle, last_beat + (PROFILE_RX_PACKETS > 16 ? 8 : 7));
}

TEST_F(NetReceive, GivesArpAndIcmpToFirmware) {
  bench.pace.firmware_rx = 0.5;
  std::vector<Frame> frames{arp(42), arp(1518), edited(packet(), kIpOffset + 9, 1)};
  for (size_t size = 60; size < 70; size++) frames.push_back(arp(size));
  for (const Frame& frame : frames) {
    bench.arrive(frame);
    arrive(packet());
  }
  bench.arrive(arp(1519));
  bench.arrive(arp(9000));
  bench.settle();

  EXPECT_EQ(bench.firmware, frames);
  EXPECT_EQ(bench.delivered, expected);
  EXPECT_EQ(bench.count(HCA_NET_COUNTER_FIRMWARE_DROPS), 2U);
}

TEST_F(NetReceive, IsNotHeldUpByFirmwareThatHasStopped) {
  bench.pace.firmware_rx = 0;
  std::vector<Frame> frames;
  for (int i = 0; i < 200; i++) {
    bench.arrive(frames.emplace_back(arp(64)));
    arrive(packet());
  }
  bench.settle();
  EXPECT_EQ(bench.delivered, expected);
  EXPECT_FALSE(bench.busy());

  bench.pace.firmware_rx = 1;
  bench.settle();
  ASSERT_GT(bench.count(HCA_NET_COUNTER_FIRMWARE_DROPS), 0U);
  frames.resize(frames.size() - bench.count(HCA_NET_COUNTER_FIRMWARE_DROPS));
  EXPECT_EQ(bench.firmware, frames);
}

TEST_F(NetReceive, GivesSlowFirmwareOnlyWholeFramesOfAFlood) {
  bench.pace.firmware_rx = 0.7;
  std::vector<Frame> frames;
  for (int i = 0; i < 200; i++) bench.arrive(frames.emplace_back(arp(60 + bench.below(1459))));
  bench.settle();

  EXPECT_TRUE(is_subsequence(bench.firmware, frames));
  EXPECT_GT(bench.count(HCA_NET_COUNTER_FIRMWARE_DROPS), 0U);
  EXPECT_EQ(bench.firmware.size() + bench.count(HCA_NET_COUNTER_FIRMWARE_DROPS), frames.size());
}

}  // namespace
}  // namespace tb

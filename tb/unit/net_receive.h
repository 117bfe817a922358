// The fixture of the tests that give frames to net_port.
#pragma once

#include <gtest/gtest.h>

#include "net_bench.h"

namespace tb {

constexpr hca_net_counter kCnpCounter = PROFILE_HAS_CONGESTION_CONTROL != 0
                                            ? HCA_NET_COUNTER_RX_CNPS
                                            : HCA_NET_COUNTER_RX_OTHER_SERVICE;

class NetReceive : public testing::Test {
 protected:
  static constexpr unsigned kQp = PROFILE_NUM_QPS - 1;

  // Sends a packet that the transport must get.
  void arrive(const roce::Packet& packet, size_t padded_to = 0) {
    Frame frame = roce::build(packet);
    while (frame.size() < padded_to) frame.push_back(bench.below(256));
    bench.arrive(frame);
    expected.push_back(transport_view(packet));
  }

  // The frame, between two good ones, must raise this counter and reach nobody.
  void expect_dropped(const Frame& frame, hca_net_counter counter, bool mac_error = false) {
    const uint64_t before = bench.count(counter);
    arrive(packet());
    bench.arrive(frame, mac_error);
    arrive(packet());
    bench.settle();
    EXPECT_EQ(bench.count(counter), before + 1) << testing::PrintToString(frame);
    EXPECT_TRUE(bench.delivered == expected);
    EXPECT_TRUE(bench.firmware.empty());
  }

  // A good packet with this change must be dropped by the check of its path.
  template <typename Change>
  void expect_marked(hca_net_counter counter, const Change& change) {
    roce::Packet wrong = packet();
    change(wrong);
    const uint64_t before = bench.discarded;
    expect_dropped(roce::build(wrong), counter);
    EXPECT_EQ(bench.discarded, before + 1);
  }

  roce::Packet packet(uint8_t opcode = roce::kSendOnlyImm, size_t bytes = 21) {
    return bench.incoming(path, opcode, bytes);
  }

  // A frame with one byte replaced, and checksums to match.
  static Frame edited(const roce::Packet& packet, size_t at, uint8_t value) {
    Frame frame = roce::build(packet);
    frame[at] = value;
    roce::fix_ip_checksum(frame);
    roce::fix_icrc(frame);
    return frame;
  }

  Frame arp(size_t size) {
    Frame frame = bench.random_bytes(size);
    frame[12] = 0x08;
    frame[13] = 0x06;
    return frame;
  }

  NetBench bench;
  Path path = bench.add_path(kQp);
  std::vector<Frame> expected;
};

}  // namespace tb

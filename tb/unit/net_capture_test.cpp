// Captures of real adapters and of Linux Soft-RoCE. Each packet is given the path that it names.
#include <algorithm>
#include <cstdlib>

#include "net_receive.h"
#include "net_steering.h"
#include "tb/models/pcap_file.h"

namespace tb {
namespace {

class NetCaptures : public NetReceive {
 protected:
  void SetUp() override {
    const char* vectors = std::getenv("VECTORS");
    if (vectors == nullptr || *vectors == '\0') GTEST_SKIP() << "VECTORS is not set";
    folder_ = vectors;
  }

  [[nodiscard]] std::vector<Frame> frames(const std::string& name) const {
    std::vector<Frame> all = read_pcap(folder_ + "/" + name + ".pcap");
    const auto is_other = [](const Frame& frame) { return !roce::parse(frame); };
    all.erase(std::remove_if(all.begin(), all.end(), is_other), all.end());
    EXPECT_FALSE(all.empty()) << name;
    return all;
  }

  // The path of the QP that receives a packet.
  static Path path_of(const roce::Packet& packet) {
    const uint8_t service = roce::service_of(packet.opcode);
    Path path{};
    path.valid = 1;
    path.local_qpn = packet.qpn;
    if (service == roce::kUc) path.service = HCA_SERVICE_UC;
    if (service == roce::kUd) path.service = HCA_SERVICE_UD;
    path.peer = packet.qkey;
    path.pkey = packet.pkey;
    path.local_mac = packet.destination_mac;
    path.vlan_tag = packet.vlan_tag.value_or(0);
    path.local_ipv4 = packet.destination_ip;
    path.remote_ipv4 = packet.source_ip;
    path.ipv6 = packet.ipv6 ? 1 : 0;
    path.local_ipv6_high = read_big_endian(packet.destination_ipv6.data(), 8);
    path.local_ipv6_low = read_big_endian(&packet.destination_ipv6[8], 8);
    path.remote_ipv6_high = read_big_endian(packet.source_ipv6.data(), 8);
    path.remote_ipv6_low = read_big_endian(&packet.source_ipv6[8], 8);
    return path;
  }

  // Returns how many RoCEv2 packets the capture holds.
  uint64_t replay(const std::string& name) {
    const std::vector<Frame> all = frames(name);
    for (const Frame& frame : all) {
      const roce::Packet captured = roce::parse(frame).value_or(roce::Packet{});
      const unsigned qp = captured.qpn % PROFILE_NUM_QPS;
      bench.write_path(qp, path_of(captured));
      const unsigned entry = steering.add(destination_of(captured), qp);
      bench.arrive(frame);
      bench.settle();
      steering.remove(entry);
      if (captured.opcode < 0x80) expected.push_back(transport_view(captured));
    }
    return all.size();
  }

  static std::vector<std::string> soft_roce_captures() {
    std::vector<std::string> names{"rxe/v4_rc_pingpong_3", "rxe/v4_uc_pingpong_1023",
                                   "rxe/v4_ud_pingpong_3", "rxe/v4_read_bw_4097",
                                   "rxe/v4_write_bw_4097", "rxe/v4_rping_64"};
    if (PROFILE_HAS_ATOMICS != 0) {
      names.insert(names.end(), {"rxe/v4_atomic_cmp_and_swap", "rxe/v4_atomic_fetch_and_add"});
    }
    if (PROFILE_HAS_IPV6 != 0)
      names.insert(names.end(), {"rxe/v6_rping_64", "rxe/v6_ud_pingpong_3"});
    if (PROFILE_HAS_VLAN != 0) names.emplace_back("rxe/vlan5_v4_rping_64");
    return names;
  }

  NetSteering steering{bench};

 private:
  std::string folder_;
};

TEST_F(NetCaptures, AcceptsTheIcrcOfRealAdapters) {
  uint64_t packets = 0;
  for (const char* name : {"send", "write", "read2", "ib_send_bw_over_roce", "scapy_cnp_and_v1"}) {
    packets += replay(std::string("roce/") + name);
  }
  EXPECT_EQ(bench.delivered, expected);
  EXPECT_EQ(bench.count(kCnpCounter), packets - expected.size());
}

TEST_F(NetCaptures, RejectsEveryPacketThatWasAlteredAfterSending) {
  EXPECT_EQ(replay("roce/badicrc_rc-small"), 21U);
  EXPECT_EQ(bench.count(HCA_NET_COUNTER_RX_BAD_ICRC), 21U);
  EXPECT_TRUE(bench.delivered.empty());
}

TEST_F(NetCaptures, AcceptsEveryPacketOfSoftRoce) {
  for (const std::string& name : soft_roce_captures()) {
    replay(name);
    EXPECT_TRUE(bench.delivered == expected) << name;
  }
  RecordProperty("packets", static_cast<int>(expected.size()));
}

// The tests of sending compare the port with build(), and this compares build() with Linux.
TEST_F(NetCaptures, TheModelRebuildsEveryPacketOfSoftRoce) {
  for (const std::string& name : soft_roce_captures()) {
    for (Frame frame : frames(name)) {
      const Frame rebuilt = roce::build(roce::parse(frame).value_or(roce::Packet{}));
      if (frame.size() == kMinFrameBytes) frame.resize(rebuilt.size());
      ASSERT_EQ(rebuilt, frame) << name;
    }
  }
}

}  // namespace
}  // namespace tb

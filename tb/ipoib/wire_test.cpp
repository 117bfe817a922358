// IPoIB's formats, against packets of real adapters and Linux, and against damaged ones.
#include "sw/ipoib/wire.h"

#include <gtest/gtest.h>
#include <pcap/pcap.h>

#include <cstring>
#include <random>

#include "tb/models/pcap_file.h"
#include "tb/models/roce_frame.h"

extern "C" {
#include "sw/cm/cm_mad.h"
}

namespace tb {
namespace {

using Bytes = std::vector<uint8_t>;

// A message as we would send it, from what we read in it.
Bytes rebuild(const Bytes& message, discovery* heard = nullptr) {
  encapsulation what{};
  const size_t header_bytes = wire_read_header(message.data(), message.size(), &what);
  if (header_bytes == 0) return {};
  Bytes packet(message.begin() + static_cast<ptrdiff_t>(header_bytes), message.end());

  discovery read{};
  in6_addr source{}, destination{};
  const discovery_reading reading =
      wire_read_discovery(what.type, packet.data(), packet.size(), &read);
  if (reading == DISCOVERY_MALFORMED) return {};
  if (reading == DISCOVERY_GOOD) {
    packet.resize(MOST_DISCOVERY_BYTES);
    packet.resize(wire_write_discovery(&read, packet.data()));
    if (heard != nullptr) *heard = read;
  } else {
    what.type = wire_read_ip(packet.data(), packet.size(), &source, &destination);
  }
  Bytes built(EXTENDED_HEADER_BYTES);
  built.resize(wire_write_header(&what, built.data()));
  built.insert(built.end(), packet.begin(), packet.end());
  return built;
}

class Captured : public testing::Test {
 protected:
  void SetUp() override {
    const char* vectors = std::getenv("VECTORS");
    if (vectors == nullptr) GTEST_SKIP() << "VECTORS is not set";
    folder = std::string(vectors) + "/ib/";
    for (const Frame& frame : read_pcap(folder + "infiniband.pcap")) {
      packets.push_back(roce::parse(frame).value());
    }
  }

  std::string folder;
  std::vector<roce::Packet> packets;
};

TEST_F(Captured, EveryMessageOnTheWireIsRebuiltByteForByteAndHasOurGroup) {
  unsigned messages = 0, groups = 0;
  for (const roce::Packet& packet : packets) {
    if (packet.qpn <= roce::kManagementQpn || packet.payload.empty()) continue;
    discovery heard{};
    EXPECT_EQ(rebuild(packet.payload, &heard), packet.payload) << "message " << messages;
    messages++;
    if (!heard.is_request) continue;

    const uint32_t all = INADDR_BROADCAST;
    const in6_addr ip = IN6_IS_ADDR_V4MAPPED(&heard.target) ? wire_map_ipv4(&all)
                                                            : wire_solicited_group(&heard.target);
    const link_address group = wire_group(&ip, packet.pkey);
    EXPECT_EQ(wire_qpn(&group), packet.qpn);
    EXPECT_EQ(std::memcmp(group.gid, packet.destination_ipv6.data(), sizeof group.gid), 0);
    EXPECT_EQ(wire_qpn(&heard.sender_link), packet.source_qpn);
    EXPECT_EQ(heard.sender_link.flags, FLAG_CONNECTED);
    groups++;
  }
  EXPECT_EQ(messages, 17u);
  EXPECT_EQ(groups, 2u);
}

TEST_F(Captured, SoIsEveryMessageThatAHostSaw) {
  constexpr size_t kPseudoHeaderBytes = 40;
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  pcap_t* file = pcap_open_offline((folder + "ipoib.pcap").c_str(), error.data());
  ASSERT_NE(file, nullptr) << error.data();
  unsigned messages = 0;
  pcap_pkthdr header{};
  for (const uint8_t* data = nullptr; (data = pcap_next(file, &header)) != nullptr; messages++) {
    const Bytes message(data + kPseudoHeaderBytes, data + header.caplen);
    EXPECT_EQ(rebuild(message), message) << "message " << messages;
  }
  pcap_close(file);
  EXPECT_EQ(messages, 30u);
}

TEST_F(Captured, AConnectionHasOurServiceIdAndGreetings) {
  discovery answer{};  // Packet 6 answers the ARP request that 7 and 8 connect for.
  rebuild(packets.at(5).payload, &answer);
  for (const auto& [index, own] : {std::pair{6, answer.target_link}, {7, answer.sender_link}}) {
    const Bytes& mad = packets.at(index).payload;
    const cm_ip nobody{};
    cm_message message{};
    cm_read_mad(mad.data(), mad.size(), &nobody, &nobody, &message);
    Bytes greeting(GREETING_BYTES);
    wire_write_greeting(&own, CONNECTED_MTU + HEADER_BYTES, greeting.data());
    EXPECT_EQ(Bytes(message.data, message.data + GREETING_BYTES), greeting);
    if (message.attribute != CM_REQ) continue;

    EXPECT_EQ(message.route.service_id, SERVICE_ID_BASE + wire_qpn(&answer.sender_link));
    Bytes ours(CM_MAD_BYTES);
    ASSERT_TRUE(cm_write_mad(&message, ours.data()));
    constexpr size_t kServiceId = 32, kPrivateData = 164;
    EXPECT_EQ(read_big_endian(&ours[kServiceId], 8), read_big_endian(&mad[kServiceId], 8));
    EXPECT_TRUE(std::equal(mad.begin() + kPrivateData, mad.end(), ours.begin() + kPrivateData));
  }
}

TEST(Extension, HasTheDocumentedBytesAndItsFieldInsideThePacket) {
  const encapsulation what = {TYPE_IPV4, {true, 20, 0x106}};
  Bytes message(EXTENDED_HEADER_BYTES + 20 + 0x106 + 2);
  ASSERT_EQ(wire_write_header(&what, message.data()), EXTENDED_HEADER_BYTES);
  EXPECT_EQ(read_big_endian(message.data(), 8), 0x88b5'0800'0014'0106u);

  encapsulation read{};
  EXPECT_EQ(wire_read_header(message.data(), message.size(), &read), EXTENDED_HEADER_BYTES);
  EXPECT_TRUE(read.type == TYPE_IPV4 && read.checksum.unfinished && read.checksum.start == 20 &&
              read.checksum.offset == 0x106);
  for (size_t bytes = 0; bytes < message.size(); bytes++) {
    EXPECT_EQ(wire_read_header(message.data(), bytes, &read), 0u) << bytes;
  }
}

// The sanitizers watch the reading.
TEST(Discovery, DamagedIpv6IsNeverBelieved) {
  std::mt19937 random(1);
  for (int round = 0; round < 20000; round++) {
    discovery sent{};
    sent.is_request = random() % 2 == 0;
    for (in6_addr* ip : {&sent.sender, &sent.target}) ip->s6_addr32[0] = htonl(0xfd000000 + round);
    Bytes packet(MOST_DISCOVERY_BYTES);
    wire_write_discovery(&sent, packet.data());
    discovery read{};
    ASSERT_EQ(wire_read_discovery(TYPE_IPV6, packet.data(), packet.size(), &read), DISCOVERY_GOOD);

    if (random() % 2 == 0) {
      packet = Bytes(packet.data(), packet.data() + random() % packet.size());
    } else {
      packet[4 + random() % (packet.size() - 4)] ^= 1 << random() % 8;  // Past the flow label.
    }
    ASSERT_NE(wire_read_discovery(TYPE_IPV6, packet.data(), packet.size(), &read), DISCOVERY_GOOD);
    ASSERT_NE(wire_read_discovery(TYPE_ARP, packet.data(), packet.size(), &read), DISCOVERY_GOOD);
  }
}

}  // namespace
}  // namespace tb

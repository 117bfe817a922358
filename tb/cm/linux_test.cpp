// Takes the place of each end of a connection that `rping` made between two Linux 6.1 kernels.
// Given Linux's random numbers, the manager must send what Linux sent.
#include <gtest/gtest.h>

#include <cstring>

#include "tb/cm/wire.h"
#include "tb/models/pcap_file.h"
#include "tb/models/roce_frame.h"

namespace tb {
namespace {

constexpr size_t kTransaction = 8, kAttribute = 16, kFirstId = 24;

struct Exchange {
  std::vector<Datagram> mads;  // REQ, REP, RTU, DREQ and DREP.
  uint32_t client_psn = 0;     // Of each side's first request on the connection.
  uint32_t server_psn = 0;
};

uint64_t field(const Datagram& datagram, size_t at, size_t bytes) {
  return read_big_endian(&datagram.mad.at(at), bytes);
}

// Whoever begins a transaction may number it as they like.
void expect_same(const Datagram& ours, Datagram theirs, bool with_transaction) {
  if (!with_transaction) {
    std::copy(&ours.mad[kTransaction], &ours.mad[kAttribute], &theirs.mad[kTransaction]);
  }
  EXPECT_EQ(ours.mad, theirs.mad) << theirs.name();
  EXPECT_TRUE(cm_same_ip(&ours.to, &theirs.to));
}

void play_server(const Exchange& exchange) {
  const std::vector<Datagram>& mads = exchange.mads;
  Wire wire;
  Station& server = wire.add(mads[0].to);
  server.manager.guid = 0x505400fffe000001;
  server.next_random = {static_cast<uint32_t>(field(mads[1], kFirstId, 4)), exchange.client_psn};

  wire.inject(mads[0]);
  cm_connection& connection = server.connections.at(0);
  EXPECT_EQ(connection.terms.send_psn, exchange.server_psn);
  EXPECT_EQ(connection.route.space, CM_SPACE_TCP);
  EXPECT_EQ(connection.terms.path.mtu, 4);
  const cm_offer offer = {static_cast<uint32_t>(field(mads[3], 32, 3)), 0, 1, 1, 7, false, false};
  cm_accept(&server.manager, &connection, &offer, nullptr, 0);
  wire.inject(mads[2]);
  wire.inject(mads[3]);
  cm_close(&server.manager, &connection);

  EXPECT_EQ(server.take_events(), "REQUEST ESTABLISHED DISCONNECTED");
  ASSERT_EQ(wire.sent.size(), 2U);
  expect_same(wire.sent[0], mads[1], /*with_transaction=*/true);
  expect_same(wire.sent[1], mads[4], /*with_transaction=*/true);
}

void play_client(const Exchange& exchange) {
  const std::vector<Datagram>& mads = exchange.mads;
  Wire wire;
  Station& client = wire.add(mads[0].from);
  client.manager.guid = 0x505400fffe000002;
  client.next_random = {static_cast<uint32_t>(field(mads[0], kFirstId, 4)), exchange.server_psn};
  const cm_route route = {{mads[0].from, static_cast<uint16_t>(field(mads[0], 166, 2))},
                          {mads[0].to, Station::kPort},
                          CM_SPACE_TCP,
                          CM_SERVICE_RC,
                          0};
  const cm_path path = {
      static_cast<uint32_t>(field(mads[0], 112, 3) >> 4), 4, 0, 64, CM_USUAL_ACK_TIMEOUT, 7, {}};
  const cm_offer offer = {static_cast<uint32_t>(field(mads[0], 56, 3)), 0, 1, 1, 7, false, false};
  cm_connection connection{};

  cm_connect(&client.manager, &connection, &route, &path, &offer, nullptr, 0);
  wire.inject(mads[1]);
  EXPECT_EQ(connection.terms.send_psn, exchange.client_psn);
  cm_establish(&client.manager, &connection);
  cm_close(&client.manager, &connection);
  wire.inject(mads[4]);

  EXPECT_EQ(client.take_events(), "REPLY DISCONNECTED");
  ASSERT_EQ(wire.sent.size(), 3U);
  expect_same(wire.sent[0], mads[0], /*with_transaction=*/false);
  expect_same(wire.sent[1], mads[2], /*with_transaction=*/false);
  expect_same(wire.sent[2], mads[3], /*with_transaction=*/false);
}

// The zeros that end a MAD are left out.
Datagram recorded(bool from_client, const std::string& attribute, const std::string& body) {
  const cm_ip client = ip_of("192.168.77.2"), server = ip_of("192.168.77.1");
  const std::string hex = "010702030000000000000002bd02b2df" + attribute + "000000000000" + body;
  Datagram datagram = {from_client ? client : server, from_client ? server : client, {}};
  for (size_t i = 0; i < hex.size() / 2; i++) {
    datagram.mad.at(i) = std::stoi(hex.substr(2 * i, 2), nullptr, 16);
  }
  return datagram;
}

TEST(CmWithLinux, SendsWhatLinuxSent) {
  const std::string request =
      "dfb202bd000000000000000001061c06505400fffe00000200000000000000000000300100000001000000a0"
      "4662dca7ffff57f0ffffffff00000000000000000000ffffc0a84d0200000000000000000000ffffc0a84d01"
      "5905a00000400098" +
      std::string(2 * 44, '0') +
      "0040b12c000000000000000000000000c0a84d02000000000000000000000000c0a84d01";
  const Exchange exchange = {
      {recorded(true, "0010", request),
       recorded(false, "0013",
                "f8d6ef0ddfb202bd000000000000300000000000af839000010178e0505400fffe000001"),
       recorded(true, "0014", "dfb202bdf8d6ef0d"), recorded(true, "0015", "dfb202bdf8d6ef0d000030"),
       recorded(false, "0016", "f8d6ef0ddfb202bd")},
      0xaf8390,
      0x4662dc};
  play_server(exchange);
  play_client(exchange);
}

cm_ip address(const roce::Packet& packet, const roce::Ipv6& ipv6, uint32_t ipv4) {
  const roce::Ipv6 gid = packet.ipv6 ? ipv6 : roce::make_ipv6(0, uint64_t{0xffff} << 32 | ipv4);
  cm_ip ip{};
  std::copy(gid.begin(), gid.end(), ip.bytes);
  return ip;
}

Exchange read_exchange(const std::string& path) {
  Exchange exchange;
  for (const Frame& frame : read_pcap(path)) {
    const std::optional<roce::Packet> packet = roce::parse(frame);
    if (!packet) continue;
    Datagram datagram = {address(*packet, packet->source_ipv6, packet->source_ip),
                         address(*packet, packet->destination_ipv6, packet->destination_ip),
                         {}};
    if (packet->qpn == roce::kManagementQpn) {
      std::copy_n(packet->payload.begin(), CM_MAD_BYTES, datagram.mad.begin());
      exchange.mads.push_back(datagram);
    } else if (packet->opcode <= roce::kReadRequest) {
      const bool from_client = cm_same_ip(&datagram.from, &exchange.mads.at(0).from);
      uint32_t& first = from_client ? exchange.client_psn : exchange.server_psn;
      if (first == 0) first = packet->psn;
    }
  }
  return exchange;
}

TEST(CmWithLinux, MatchesCapturesOnIpv4Ipv6AndAVlan) {
  const char* vectors = std::getenv("VECTORS");
  if (vectors == nullptr || *vectors == '\0') GTEST_SKIP() << "VECTORS is not set";
  for (const std::string name : {"v4", "v6", "vlan5_v4"}) {
    SCOPED_TRACE(name);
    const Exchange exchange = read_exchange(vectors + ("/rxe/" + name + "_rping_64.pcap"));
    ASSERT_EQ(exchange.mads.size(), 5U);
    play_server(exchange);
    play_client(exchange);
  }
}

}  // namespace
}  // namespace tb

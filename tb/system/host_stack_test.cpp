// What a host with its own network stack asks of the adapter, as the Linux driver does.
#include "tb/system/two_nodes.h"
#include "tb/traffic/traffic.h"

namespace tb {
namespace {

constexpr uint32_t kElsewhere = 0xc0000207;  // 192.0.2.7
constexpr uint64_t kOtherMac = 0x0a0000000042;

class HostStack : public TwoNodes {
 protected:
  static hca_status move(Function& caller, unsigned function,
                         const std::function<void(hca_network&)>& change) {
    hca_network network{};
    caller.call("read addresses",
                [&] { return hca_query_network(caller.get(), function, &network); });
    change(network);
    return hca_move_network(caller.get(), function, &network);
  }

  static void take_another_ip(hca_network& network) { network.ipv4 += 100; }
  static void take_another_mac(hca_network& network) { network.mac = kOtherMac; }

  void let_vfs_choose() {
    change_share(pf, 0, [](hca_share& share) { share.vfs_choose_ips = 1; });
  }

  [[nodiscard]] static uint32_t mailbox_of(const Function& function) {
    const hca_platform& platform = function.platform();
    return platform.read_register(platform.context, HCA_MAILBOX_LOW_OFFSET) |
           platform.read_register(platform.context, HCA_MAILBOX_HIGH_OFFSET);
  }

  static QpOptions datagrams() {
    QpOptions options;
    options.service = HCA_SERVICE_UD;
    return options;
  }

  Function pf{bench, 0};
};

TEST_F(HostStack, AVfMovesOnlyItsOwnIpAddressesAndOnlyWithLeave) {
  EXPECT_EQ(move(a, 0, take_another_ip), HCA_STATUS_PF_ONLY);
  let_vfs_choose();
  EXPECT_EQ(move(a, 0, take_another_mac), HCA_STATUS_PF_ONLY);
  EXPECT_EQ(move(a, 0, [](hca_network& network) { network.vlan = 5; }), HCA_STATUS_PF_ONLY);
  EXPECT_EQ(move(a, 0, [](hca_network& network) { network.ipv4++; }), HCA_STATUS_ADDRESS_TAKEN);

  hca_network own{};
  ASSERT_EQ(hca_query_network(a.get(), 0, &own), HCA_STATUS_OK);
  take_another_ip(own);
  EXPECT_EQ(hca_move_network(a.get(), 2, &own), HCA_STATUS_PF_ONLY);
}

TEST_F(HostStack, ADatagramQpFollowsItsFunction) {
  let_vfs_choose();
  Qp receiver(a, datagrams());
  receiver.connect(receiver.address());
  const uint32_t old_ip = receiver.address().ip;
  ASSERT_EQ(move(a, 0, [](hca_network& network) { network.ipv4 += 3000; }), HCA_STATUS_OK);
  ASSERT_EQ(receiver.address().ip, old_ip + 3000);

  Qp sender(b, datagrams());
  sender.connect(receiver.address());
  const Buffer out(b, 99), in(a, HCA_ROUTE_BYTES + out.size());
  receiver.receive(in.all());
  sender.send(out.all());
  receiver.recv_cq().wait_ok();
  EXPECT_EQ(in.bytes(HCA_ROUTE_BYTES, out.size()), out.bytes());
}

TEST_F(HostStack, AVfThatIsGivenAnotherMacLosesItsQueuesAndTheDriverFlushesThem) {
  Connection link(a, b);
  const Buffer buffer(a, 64);
  link.a.receive(buffer.all());
  link.a.receive(buffer.all());
  bench.run_until_quiet();
  ASSERT_NE(mailbox_of(a), 0U);

  a.abandon();
  ASSERT_EQ(move(pf, a.number(), take_another_mac), HCA_STATUS_OK);
  EXPECT_EQ(mailbox_of(a), 0U);
  EXPECT_EQ(Function(bench, 0, a.number()).info().mac, kOtherMac);

  link.a.send(buffer.all());
  bench.run_until_quiet();
  EXPECT_TRUE(wire.empty());
  std::array<hca_completion, 3> flushed{};
  ASSERT_EQ(hca_flush_cq(link.a.recv_cq().get(), flushed.data(), 1), 1U);
  ASSERT_EQ(hca_flush_cq(link.a.recv_cq().get(), &flushed[1], 2), 1U);
  ASSERT_EQ(hca_flush_cq(link.a.send_cq().get(), &flushed[2], 1), 1U);
  for (const hca_completion& each : flushed) EXPECT_EQ(each.status, HCA_CQE_STATUS_FLUSHED);
  EXPECT_EQ((std::array{flushed[0].id, flushed[1].id, flushed[2].id}),
            (std::array<uint64_t, 3>{1, 2, 1}));
}

TEST_F(HostStack, ANamedNextHopNeedsNoRouteAndNoNeighbour) {
  hca_address_args args{};
  args.route = hca_ipv4_route(kElsewhere);
  hca_address* address = nullptr;
  EXPECT_EQ(hca_create_address_with(a.pd(), &args, &address), HCA_STATUS_NO_ROUTE);
  ASSERT_EQ(hca_create_address_via(a.pd(), &args, kOtherMac, &address), HCA_STATUS_OK);

  Qp sender(a, datagrams());
  sender.connect(sender.address());
  hca_send_request request = make_request(HCA_WQE_OP_SEND);
  request.address = address;
  request.remote_qpn = 9;
  sender.post(request);
  sender.send_cq().wait_ok();
  bench.run_until_quiet();
  ASSERT_EQ(wire.size(), 1U);
  EXPECT_EQ(wire[0].destination_mac, kOtherMac);
  EXPECT_EQ(wire[0].destination_ip, kElsewhere);
  EXPECT_EQ(hca_destroy_address(address), HCA_STATUS_OK);
}

}  // namespace
}  // namespace tb

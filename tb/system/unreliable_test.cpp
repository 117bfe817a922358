// The UC and UD services.
#include "tb/system/actors.h"

namespace tb {
namespace {

using namespace roce;

class Unreliable : public TwoNodes {
 protected:
  Unreliable() : TwoNodes(slow_wire()) {}

  static QpOptions service(hca_service service) {
    QpOptions options;
    options.service = service;
    options.mtu = 256;
    return options;
  }

  void lose_once(const Qp& sender, uint32_t nth) {
    const uint32_t lost = (sender.address().psn + nth) & kPsnMask;
    filter([lost](unsigned, Packet& packet) { return packet.psn != lost; });
  }

  // The next message fills the receive `id`, which is `to`, and nothing else completes.
  void expect_alive(Connection& link, uint64_t id, const Buffer& to) {
    const size_t route = link.a.options().service == HCA_SERVICE_UD ? HCA_ROUTE_BYTES : 0;
    const Buffer from(a, 9);
    link.a.send(from.all());
    const hca_completion received = link.b.recv_cq().wait();
    EXPECT_EQ(received.status, HCA_CQE_STATUS_OK);
    EXPECT_EQ(received.id, id);
    EXPECT_EQ(received.length, route + from.size());
    EXPECT_EQ(to.bytes(route, from.size()), from.bytes());
    EXPECT_TRUE(to.guards_intact());
    EXPECT_EQ(link.b.query().state, HCA_QP_STATE_RTS);
    EXPECT_FALSE(link.b.recv_cq().poll());
    EXPECT_TRUE(sent_by(1).empty()) << "nothing is acknowledged or refused on the wire";
  }
};

TEST_F(Unreliable, ACleanWireDeliversEveryMessage) {
  for (const hca_service kind : {HCA_SERVICE_UC, HCA_SERVICE_UD}) {
    UnreliableActor actor(a, b, kind, kind == HCA_SERVICE_UC ? 256 : 4096, 40);
    run_all(bench, {&actor});
    const UnreliableActor::Outcome outcome = actor.check(wire, arrived);
    EXPECT_EQ(outcome.packets_after_gaps, 0u);
    EXPECT_GT(outcome.completions, kind == HCA_SERVICE_UC ? 20u : 39u);
  }
  EXPECT_TRUE(sent_by(1).empty());
  for (const Seen& packet : wire) EXPECT_FALSE(packet.ack_request);
}

TEST_F(Unreliable, RequestsThatTheServiceLacksAreRefused) {
  Connection uc(a, b, service(HCA_SERVICE_UC));
  Connection ud(a, b, service(HCA_SERVICE_UD));
  const Buffer local(a, 8), remote(b, 8);
  for (const hca_wqe_op op : {HCA_WQE_OP_READ, HCA_WQE_OP_FETCH_ADD, HCA_WQE_OP_SEND_INVALIDATE}) {
    EXPECT_THROW(uc.a.post(op, {local.all()}, remote.all()), DriverError);
    EXPECT_THROW(ud.a.post(op, {local.all()}, remote.all()), DriverError);
  }
  EXPECT_THROW(ud.a.write(local.all(), remote.all()), DriverError);
}

TEST_F(Unreliable, APacketOfAnotherServiceIsDropped) {
  Connection link(a, b, service(HCA_SERVICE_UC));
  const Buffer from(a, 8), to(b, 100);
  link.b.receive(to.all());
  for (const uint8_t opcode : {uint8_t{kSendOnly}, uint8_t{kUd | kSendOnly}, uint8_t{kReadRequest},
                               uint8_t{kUc | kReadRequest}}) {
    filter([opcode](unsigned, Packet& packet) {
      packet.opcode = opcode;
      return true;
    });
    link.a.send(from.all());
    bench.run_until_quiet();
  }
  bench.fabric().set_hook({});
  expect_alive(link, 1, to);
}

using Uc = Unreliable;

TEST_F(Uc, AGapDropsItsMessageAndTheReceiveServesTheNext) {
  const Buffer from(a, 4 * 256), to(b, from.size());
  uint64_t dropped = 0;
  for (uint32_t lost = 0; lost < 4; lost++) {
    Connection link(a, b, service(HCA_SERVICE_UC));
    link.b.receive(to.all());
    link.b.receive(to.all());
    lose_once(link.a, lost);
    link.a.send(from.all());
    link.a.send_cq().wait_ok();
    expect_alive(link, 1, to);
    EXPECT_EQ(b.counter("rx_out_of_sequence"), dropped += 3 - lost);
  }
}

TEST_F(Uc, NothingOfAWriteLandsAfterItsGap) {
  Connection link(a, b, service(HCA_SERVICE_UC));
  const Buffer from(a, 1000), to(b, 1000), message(b, 100);
  const std::vector<uint8_t> rest = to.bytes(256, 744);
  link.b.receive(message.all());
  lose_once(link.a, 1);
  link.a.post(HCA_WQE_OP_WRITE_IMM, {from.all()}, to.all());
  expect_alive(link, 1, message);
  EXPECT_EQ(to.bytes(256, 744), rest);
}

TEST_F(Uc, AWriteWithoutTheRightIsDropped) {
  const Buffer from(a, 600), message(b, 100), target(b, 600);
  const Buffer read_only(b, 600, 0, HCA_ACCESS_REMOTE_READ_MASK);
  const std::vector before = {target.bytes(), read_only.bytes()};
  QpOptions closed = service(HCA_SERVICE_UC);
  closed.access = 0;
  const std::pair<QpOptions, hca_sge> cases[] = {
      {service(HCA_SERVICE_UC), {target.address(), 600, target.key() ^ 0x80000000}},
      {service(HCA_SERVICE_UC), target.part(1, 600)},
      {service(HCA_SERVICE_UC), read_only.all()},
      {closed, target.all()}};
  for (const auto& [options, remote] : cases) {
    Connection link(a, b, options);
    link.b.receive(message.all());
    link.a.write(from.all(), remote);
    link.a.write(from.all(), remote);
    expect_alive(link, 1, message);
  }
  auto counters = b.counters();  // What follows a refused packet may count as after a gap.
  EXPECT_GE(counters["rx_refused"], 2 * std::size(cases));
  EXPECT_EQ(counters["rx_refused"] + counters["rx_out_of_sequence"], 6 * std::size(cases));
  EXPECT_EQ((std::vector{target.bytes(), read_only.bytes()}), before);
}

// The specification lets the receive be kept or completed in error.
TEST_F(Uc, AWriteWithImmediateAndABadKeyDoesNotSucceed) {
  Connection link(a, b, service(HCA_SERVICE_UC));
  const Buffer from(a, 600), to(b, 600);
  for (const size_t length : {8, 600}) {
    link.b.receive(to.all());
    link.a.post(HCA_WQE_OP_WRITE_IMM, {from.part(0, length)}, {to.address(), 0, to.key() + 1});
  }
  link.b.receive(to.all());
  bench.run_until_quiet();
  uint64_t next = 1;
  while (const auto completion = link.b.recv_cq().poll()) {
    EXPECT_EQ(completion->status, HCA_CQE_STATUS_LOCAL_ACCESS);
    EXPECT_EQ(completion->id, next++);
  }
  expect_alive(link, next, to);
}

class EitherService : public Unreliable, public testing::WithParamInterface<hca_service> {};
INSTANTIATE_TEST_SUITE_P(Unreliable, EitherService,
                         testing::Values(HCA_SERVICE_UC, HCA_SERVICE_UD));

TEST_P(EitherService, AMessageThatFindsNoReceiveIsDropped) {
  Connection link(a, b, service(GetParam()));
  const Buffer from(a, 600), to(b, 700);
  link.a.send(from.all());
  link.a.send_cq().wait_ok();
  bench.run_until_quiet();
  EXPECT_EQ(b.counter("rx_not_ready"), 1u);
  link.b.receive(to.all());
  bench.run_until_quiet();
  expect_alive(link, 1, to);
}

TEST_P(EitherService, AMessageTooLongForItsReceiveFailsThatAlone) {
  Connection link(a, b, service(GetParam()));
  const size_t route = GetParam() == HCA_SERVICE_UD ? HCA_ROUTE_BYTES : 0;
  const Buffer from(a, 1000), to(b, 100);
  uint64_t id = 0;
  for (const size_t room : {route + 999, route + 300, size_t{39}}) {
    const Buffer tight(b, room);
    link.b.receive(tight.all());
    link.b.receive(to.all());
    link.a.send(from.all());
    const hca_completion failed = link.b.recv_cq().wait();
    EXPECT_EQ(failed.id, ++id);
    EXPECT_EQ(failed.status, HCA_CQE_STATUS_LOCAL_LENGTH);
    expect_alive(link, ++id, to);
    EXPECT_TRUE(tight.guards_intact());
  }
}

TEST_P(EitherService, ABadLocalKeyFailsItsSendAndFlushesTheRest) {
  Connection link(a, b, service(GetParam()));
  const Buffer from(a, 8);
  link.a.send(from.all());
  link.a.send(from.part(1, 8), 0);
  link.a.send(from.all(), 0);
  const std::vector<hca_completion> completions = link.a.send_cq().wait(3);
  bench.run_until_quiet();
  EXPECT_EQ(completions[0].status, HCA_CQE_STATUS_OK);
  EXPECT_EQ(completions[1].status, HCA_CQE_STATUS_LOCAL_PROTECTION);
  EXPECT_EQ(completions[2].status, HCA_CQE_STATUS_FLUSHED);
  EXPECT_EQ(wire.size(), 1u);
}

// The first request waits for its DMA, so the other two are ready to leave back to back.
TEST_F(Uc, NothingFollowsAFailedRequestOfTheSameDoorbell) {
  Connection link(a, b, service(HCA_SERVICE_UC));
  const Buffer from(a, 8), to(b, 8);
  const hca_sge sges[] = {from.all(), from.part(1, 8), inline_data(from.data(), 8)};
  hca_send_request requests[] = {make_request(HCA_WQE_OP_WRITE, to.all()),
                                 make_request(HCA_WQE_OP_WRITE, to.all()),
                                 make_request(HCA_WQE_OP_SEND, {}, HCA_SEND_INLINE)};
  for (size_t i = 0; i < 3; i++) {
    requests[i].sges = &sges[i];
    requests[i].num_sges = 1;
  }
  ASSERT_EQ(hca_post_send(link.a.get(), requests, 3, nullptr), HCA_STATUS_OK);
  link.a.send_cq().wait_ok();
  EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_LOCAL_PROTECTION);
  EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_FLUSHED);
  bench.run_until_quiet();
  EXPECT_EQ(wire.size(), 1u);
}

TEST_P(EitherService, ASendCompletesOnlyOnceItsBytesHaveBeenRead) {
  Connection link(a, b, service(GetParam()));
  Buffer from(a, 4000), to(b, 4096);
  const std::vector<uint8_t> message = from.bytes();
  link.b.receive(to.all());
  link.a.send(from.all());
  link.a.send_cq().wait_ok();
  from.randomize();
  EXPECT_EQ(to.bytes(link.b.recv_cq().wait().length - from.size(), from.size()), message);
}

using Ud = Unreliable;

TEST_F(Ud, ADatagramComesWithItsIpHeaderAndSourceQp) {
  Connection link(a, b, service(HCA_SERVICE_UD));
  const Buffer from(a, 77);
  Frame frame;
  bench.fabric().set_hook([&](unsigned, Frame& passing) {
    frame = passing;
    return Fabric::Verdict::kPass;
  });
  for (const size_t cut : {0, 1, 25, 40, 41}) {
    const Buffer to(b, HCA_ROUTE_BYTES + from.size(), HCA_PAGE_BYTES - 30);
    link.b.receive({to.part(0, cut), to.part(cut, to.size() - cut)});
    link.a.post(HCA_WQE_OP_SEND_IMM, {from.all()}, {}, HCA_SEND_SOLICITED, 0x01020304);
    const hca_completion received = link.b.recv_cq().wait();

    EXPECT_EQ(received.status, HCA_CQE_STATUS_OK);
    EXPECT_EQ(received.length, to.size());
    EXPECT_EQ(received.source_qpn, link.a.address().qpn);
    EXPECT_EQ(received.immediate, 0x01020304u);
    EXPECT_TRUE(received.has_route && received.has_immediate && received.solicited);
    if (a.info().infiniband) {  // The GRH follows the 8 bytes of the LRH.
      EXPECT_EQ(to.bytes(0, HCA_ROUTE_BYTES), Frame(&frame[8], &frame[8 + HCA_ROUTE_BYTES]));
    } else {
      EXPECT_EQ(to.bytes(20, 20), Frame(&frame[kIpOffset], &frame[kUdpOffset]));
    }
    EXPECT_EQ(to.bytes(HCA_ROUTE_BYTES, from.size()), from.bytes());
    EXPECT_EQ(wire.back().opcode, 0x65);
    EXPECT_TRUE(to.guards_intact());
  }
}

TEST_F(Ud, EachRequestChoosesItsOwnDestination) {
  const QpOptions options = service(HCA_SERVICE_UD);
  Connection far(a, b, options), near(a, a, options);
  const AddressHandle here(a, hca_ipv4_route(a.info().ip));
  const Buffer from(a, 8), far_to(b, 400), near_to(a, 400);
  for (size_t i = 0; i < 8; i++) {
    const bool stays = i % 2 != 0;
    (stays ? near : far).b.receive((stays ? near_to : far_to).part(i * 50, 50));
    hca_send_request request = make_request(HCA_WQE_OP_SEND);
    if (stays) {
      request.address = here.get();
      request.remote_qpn = near.b.address().qpn;
    }
    far.a.post(request, {from.part(i, 1)});
  }
  far.b.recv_cq().wait_ok(4);
  near.b.recv_cq().wait_ok(4);
  for (size_t i = 0; i < 8; i++) {
    EXPECT_EQ((i % 2 ? near_to : far_to).data()[i * 50 + HCA_ROUTE_BYTES], from.data()[i]);
  }
  EXPECT_EQ(wire.size(), 4u);
}

TEST_F(Ud, TheQkeyMustMatchAndItsTopBitStandsForTheQpsOwn) {
  Connection link(a, b, service(HCA_SERVICE_UD));
  const Buffer to(b, 100);
  link.b.receive(to.all());
  hca_send_request request = make_request(HCA_WQE_OP_SEND);
  for (const uint32_t qkey : {kQkey ^ 1, kQkey ^ 0x40000000, 0x80001234}) {
    request.qkey = qkey;
    link.a.post(request);
  }
  EXPECT_EQ(link.b.recv_cq().wait().length, HCA_ROUTE_BYTES);
  ASSERT_EQ(wire.size(), 3u);
  EXPECT_EQ(wire[0].qkey, kQkey ^ 1);
  EXPECT_EQ(wire[2].qkey, kQkey);
  EXPECT_EQ(b.counter("rx_wrong_qkey"), 2u);
}

TEST_F(Ud, ADatagramLongerThanTheMtuIsNotSent) {
  Connection link(a, b, service(HCA_SERVICE_UD));
  const Buffer from(a, 4097);
  link.a.send(from.all());
  EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_LOCAL_LENGTH);
  EXPECT_TRUE(wire.empty());
}

}  // namespace
}  // namespace tb

// Raw Ethernet queues: which frames reach them, and how they live beside RoCE and firmware.
#include <deque>

#include "tb/models/ones_sum.h"
#include "tb/system/two_nodes.h"
#include "tb/traffic/traffic.h"

#define FILTER(name) HCA_RAW_FILTER_##name##_MASK

namespace tb {
namespace {

constexpr uint64_t kBroadcast = 0xffffffffffff, kGroup = 0x01005e010203, kStranger = 0x02aabbccddee;
constexpr uint16_t kExperimental = 0x88b5;

// A raw QP with receive WQEs posted.
class Listener {
 public:
  static constexpr size_t kDepth = 16;

  Listener(Function& owner, uint32_t filter, size_t frame_bytes = 128)
      : owner_(owner), buffer_(owner, kDepth * frame_bytes, 1), qp(owner, options(filter)) {
    qp.connect({});
    for (size_t i = 0; i < kDepth; i++) qp.receive(buffer_.part(i * frame_bytes, frame_bytes));
  }

  static QpOptions options(uint32_t filter) {
    QpOptions options;
    options.service = HCA_SERVICE_RAW;
    options.filter = filter;
    return options;
  }

  std::vector<Frame> take() {
    owner_.bench().run_until_quiet();
    std::vector<Frame> frames;
    while (const auto completion = qp.recv_cq().poll()) {
      EXPECT_EQ(completion->status, HCA_CQE_STATUS_OK);
      frames.push_back(
          buffer_.bytes((completion->id - 1) * buffer_.size() / kDepth, completion->length));
      EXPECT_EQ(completion->sum, ones_sum(frames.back()));
    }
    return frames;
  }

  hca_status set_filter(uint32_t filter) const {
    hca_qp_attributes attributes{};
    attributes.change = HCA_QP_CHANGE_FILTER_MASK;
    attributes.filter = filter;
    return hca_modify_qp(qp.get(), &attributes);
  }

 private:
  Function& owner_;
  Buffer buffer_;

 public:
  Qp qp;
};

std::array<uint8_t, HCA_GID_BYTES> gid_of(uint64_t mac) {
  Frame bytes(HCA_GID_BYTES - 6);
  append_big_endian(bytes, mac, 6);
  std::array<uint8_t, HCA_GID_BYTES> gid{};
  std::copy(bytes.begin(), bytes.end(), gid.begin());
  return gid;
}

class Raw : public TwoNodes {
 protected:
  using Frames = std::vector<Frame>;

  Frame frame_to(uint64_t mac, size_t size = kMinFrameBytes, uint16_t vlan = 0) {
    Frame frame;
    append_big_endian(frame, mac, 6);
    append_big_endian(frame, a.info().mac, 6);
    if (vlan != 0) append_big_endian(frame, 0x81000000 | vlan, 4);
    append_big_endian(frame, kExperimental, 2);
    while (frame.size() < size) frame.push_back(bench.random()());
    return frame;
  }

  // To node 1, one at a time.
  void inject(const Frames& frames) {
    for (const Frame& frame : frames) {
      bench.run_until_quiet();
      bench.fabric().inject(1, frame);
    }
    bench.run_until_quiet();
  }

  // RoCE from a to b still works.
  void expect_rdma_to_work() {
    Connection link(a, b);
    const Buffer from(a, 5000), to(b, from.size());
    link.a.write(from.all(), to.all());
    link.a.send_cq().wait_ok();
    EXPECT_EQ(to.bytes(), from.bytes());
  }
};

TEST_F(Raw, EachFilterTakesItsFramesOnceAndNoOthers) {
  Function pf(bench, 1), sibling(bench, 1, 2);
  Listener own(b, FILTER(UNICAST) | FILTER(BROADCAST));
  Listener groups(sibling, FILTER(BROADCAST) | FILTER(ALL_GROUPS));
  Listener all(pf, FILTER(UNICAST) | FILTER(BROADCAST) | FILTER(ALL_GROUPS) | FILTER(PROMISCUOUS));
  ASSERT_EQ(hca_attach_group(own.qp.get(), gid_of(kGroup).data()), HCA_STATUS_OK);
  const Frames frames = {frame_to(b.info().mac), frame_to(kBroadcast),    frame_to(kGroup),
                         frame_to(kGroup + 1),   frame_to(pf.info().mac), frame_to(kStranger)};

  inject(frames);
  EXPECT_EQ(own.take(), Frames(&frames[0], &frames[3]));
  EXPECT_EQ(groups.take(), Frames(&frames[1], &frames[4]));
  EXPECT_EQ(all.take(), frames);
  EXPECT_EQ(b.counter("rx_raw_frames"), 12u);

  ASSERT_EQ(hca_detach_group(own.qp.get(), gid_of(kGroup).data()), HCA_STATUS_OK);
  ASSERT_EQ(groups.set_filter(FILTER(BROADCAST)), HCA_STATUS_OK);
  ASSERT_EQ(all.set_filter(FILTER(UNICAST)), HCA_STATUS_OK);
  inject(frames);
  EXPECT_EQ(own.take(), Frames(&frames[0], &frames[2]));
  EXPECT_EQ(groups.take(), Frames{frames[1]});
  EXPECT_EQ(all.take(), Frames{frames[4]});
  EXPECT_EQ(b.counter("rx_no_raw_queue"), 3u);
  EXPECT_EQ(all.qp.query().filter, FILTER(UNICAST));

  EXPECT_EQ(own.set_filter(FILTER(PROMISCUOUS)), HCA_STATUS_PF_ONLY);
  EXPECT_EQ(own.set_filter(0x80), HCA_STATUS_BAD_ATTRIBUTE);
  EXPECT_EQ(hca_attach_group(own.qp.get(), gid_of(kStranger).data()), HCA_STATUS_BAD_GID);

  // RoCE is for its QPs alone, and a function's reset takes its filters with it.
  ASSERT_EQ(all.set_filter(FILTER(PROMISCUOUS)), HCA_STATUS_OK);
  expect_rdma_to_work();
  for (const Frame& frame : all.take()) EXPECT_FALSE(roce::parse(frame));
  for (Function* function : {&pf, &sibling, &b}) function->abandon();
  bench.node(1).reset(0);
  inject({frames[1]});
  EXPECT_EQ(Function(bench, 1).counter("rx_other_protocol"), 1u);
}

TEST_F(Raw, FramesOfEveryLengthLeaveAndArriveAsTheyAre) {
  const size_t longest = a.info().raw_frame_bytes;
  Listener sender(a, 0), receiver(b, FILTER(UNICAST), longest);
  const Buffer from(a, longest + 1, 4001);
  const auto send = [&](size_t size) {
    Frame frame = frame_to(b.info().mac, size);
    frame.resize(size);
    std::copy(frame.begin(), frame.end(), from.data());
    sender.qp.send(from.part(0, size));
    frame.resize(std::max(size, kMinFrameBytes));
    return std::pair(sender.qp.send_cq().wait().status, frame);
  };

  for (const size_t size : std::vector<size_t>{14, 61, 64, 65, 127, 1514, 4097, 8193, longest}) {
    const auto [status, frame] = send(size);
    EXPECT_EQ(status, HCA_CQE_STATUS_OK);
    EXPECT_EQ(receiver.take(), Frames{frame}) << size;
  }
  for (const size_t size : {size_t{13}, longest + 1}) {
    EXPECT_EQ(send(size).first, HCA_CQE_STATUS_LOCAL_LENGTH);
    sender.qp.move_to(HCA_QP_STATE_RESET);
    sender.qp.connect({});
  }
  inject({frame_to(b.info().mac, longest + 1), frame_to(b.info().mac, 40000)});
  EXPECT_EQ(receiver.take(), Frames{});
  EXPECT_EQ(b.counter("rx_too_long"), 2u);

  // One that is longer than its WQE costs only that WQE.
  Listener cramped(b, FILTER(BROADCAST), 100);
  const Frame fitting = frame_to(kBroadcast, 100);
  inject({frame_to(kBroadcast, 101), fitting});
  EXPECT_EQ(cramped.qp.recv_cq().wait().status, HCA_CQE_STATUS_LOCAL_LENGTH);
  EXPECT_EQ(cramped.take(), Frames{fitting});

  // With no WQE left, a flood is dropped and counted.
  inject(Frames(40, fitting));
  EXPECT_EQ(b.counter("rx_not_ready"), 40 - (Listener::kDepth - 2));
  expect_rdma_to_work();
}

TEST_F(Raw, AQpThatOnlyReceivesMayChangeItsFilterUpToTheFunctionsLimit) {
  std::deque<Qp> qps;
  hca_qp_attributes attributes{};
  attributes.change = HCA_QP_CHANGE_FILTER_MASK;
  attributes.filter = FILTER(UNICAST) | FILTER(BROADCAST) | FILTER(ALL_GROUPS);
  while (qps.size() < 11) {
    qps.emplace_back(b, Listener::options(0)).connect({}, HCA_QP_STATE_RTR);
    EXPECT_EQ(hca_modify_qp(qps.back().get(), &attributes),
              3 * qps.size() <= 32 ? HCA_STATUS_OK : HCA_STATUS_EXHAUSTED);
  }
  qps.pop_front();
  EXPECT_EQ(hca_modify_qp(qps.back().get(), &attributes), HCA_STATUS_OK);
  EXPECT_EQ(qps.back().query().state, HCA_QP_STATE_RTR);
  inject({frame_to(kGroup)});
  EXPECT_EQ(b.counter("rx_raw_frames"), qps.size());
}

TEST_F(Raw, AFunctionWithAVlanGetsAndSendsOnlyItsFrames) {
  Function pf(bench, 1);
  hca_network network{};
  ASSERT_EQ(hca_query_network(pf.get(), 1, &network), HCA_STATUS_OK);
  network.vlan = 5;
  ASSERT_EQ(hca_set_network(pf.get(), 1, &network), HCA_STATUS_OK);
  Listener in_vlan(b, FILTER(BROADCAST)), in_none(pf, FILTER(BROADCAST));

  const Frames frames = {frame_to(kBroadcast), frame_to(kBroadcast, 64, 5),
                         frame_to(kBroadcast, 64, 6)};
  inject(frames);
  EXPECT_EQ(in_vlan.take(), Frames{frames[1]});
  EXPECT_EQ(in_none.take(), frames);
  EXPECT_EQ(b.counter("rx_wrong_vlan"), 2u);

  const Buffer buffer(b, 64);
  for (const uint16_t vlan : {0, 6, 5}) {
    Frame frame = frame_to(b.info().mac, buffer.size(), vlan);
    std::copy_n(frame.begin(), 6, &frame[6]);
    frame[0] |= 1;
    std::copy(frame.begin(), frame.end(), buffer.data());
    in_vlan.qp.send(buffer.all());
    in_vlan.qp.send_cq().wait_ok();
  }
  EXPECT_EQ(b.counter("tx_spoofed"), 2u);
  EXPECT_EQ(b.counter("tx_packets"), 1u);
}

TEST_F(Raw, AFrameGoesToASiblingOrTheWireOrBothAndAVfSendsOnlyAsItself) {
  Function pf(bench, 0), sibling(bench, 0, 2);
  const uint32_t filter = FILTER(UNICAST) | FILTER(BROADCAST);
  Listener sender(a, filter), beside(sibling, filter), trusted(pf, 0),
      far(b, filter | FILTER(ALL_GROUPS));
  Frames on_wire;
  bench.fabric().observe([&](unsigned, const Frame& frame, uint64_t) { on_wire.push_back(frame); });
  const auto send = [&](Listener& from, const Frames& frames) {
    for (const Frame& frame : frames) {
      const Buffer buffer(&from == &trusted ? pf : a, frame.size());
      std::copy(frame.begin(), frame.end(), buffer.data());
      from.qp.send(buffer.all());
      from.qp.send_cq().wait_ok();
    }
    bench.run_until_quiet();
  };

  const Frames frames = {frame_to(sibling.info().mac), frame_to(kBroadcast),
                         frame_to(b.info().mac)};
  send(sender, frames);
  EXPECT_EQ(beside.take(), Frames(&frames[0], &frames[2]));
  EXPECT_EQ(far.take(), (Frames{frames[1], frames[2]}));
  EXPECT_EQ(std::exchange(on_wire, {}), (Frames{frames[1], frames[2]}));
  EXPECT_EQ(sender.take(), Frames{});

  Frames forged = frames;
  for (Frame& frame : forged) frame[11] ^= 1;
  roce::Packet packet;
  packet.source_mac = a.info().mac;
  packet.destination_mac = b.info().mac;
  Frame pause = make_pause(3, 0xffff);
  std::copy(&frames[0][6], &frames[0][12], &pause[6]);
  send(sender, {forged[0], forged[1], forged[2], roce::build(packet), pause});
  EXPECT_EQ(a.counter("tx_spoofed"), 5U);
  EXPECT_EQ(beside.take(), Frames{});
  EXPECT_EQ(on_wire, Frames{});

  send(trusted, {forged[2]});
  EXPECT_EQ(far.take(), Frames{forged[2]});

  for (const bool may_spoof : {true, false}) {
    change_share(pf, a.number(), [&](hca_share& share) { share.may_spoof = may_spoof; });
    send(sender, {forged[2]});
    EXPECT_EQ(far.take(), may_spoof ? Frames{forged[2]} : Frames{});
  }
}

TEST_F(Raw, FirmwareAnswersArpUnlessAHostStackDoes) {
  Frame request = frame_to(kBroadcast, 0);
  request.resize(12);
  append_big_endian(request, 0x0806'0001'0800, 6);
  append_big_endian(request, 0x0604'0001, 4);
  append_big_endian(request, kStranger + 1, 6);
  append_big_endian(request, 0xc6130001, 4);
  append_big_endian(request, 0, 6);
  append_big_endian(request, b.info().ip, 4);
  request.resize(kMinFrameBytes);
  Listener listener(b, FILTER(BROADCAST));

  const uint32_t ipv4 = 1U << (HCA_RAW_FILTER_HOST_GIDS_SHIFT + HCA_GID_IPV4);
  for (const uint32_t stack : {0U, ipv4, FILTER(HOST_GIDS) & ~ipv4}) {
    ASSERT_EQ(listener.set_filter(FILTER(BROADCAST) | stack), HCA_STATUS_OK);
    const uint64_t sent = b.counter("tx_frames");
    inject({request});
    EXPECT_EQ(listener.take(), Frames{request});
    EXPECT_EQ(b.counter("tx_frames") - sent, stack == ipv4 ? 0u : 1u);
  }
}

}  // namespace
}  // namespace tb

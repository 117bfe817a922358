// What only InfiniBand has, on whole adapters: LIDs, GRHs, partitions, virtual lanes and cables.
#include <infiniband/mad.h>
#include <infiniband/umad_sm.h>

#include <cstdlib>

#include "tb/models/pcap_file.h"
#include "tb/sim/subnet.h"
#include "tb/sim/subnet_manager.h"
#include "tb/system/two_nodes.h"
#include "tb/system/workload.h"

extern "C" {
#include "sw/driver/hca_internal.h"
}

namespace tb::ib {
namespace {

void set_port(Bench& bench, unsigned node,
              std::initializer_list<std::pair<MAD_FIELDS, uint32_t>> fields) {
  Attribute info = manage(bench, node, UMAD_SM_ATTR_PORT_INFO, 1);
  for (const MAD_FIELDS field : {IB_PORT_STATE_F, IB_PORT_PHYS_STATE_F})
    mad_set_field(info.data(), 0, field, 0);
  for (const auto& [field, value] : fields) mad_set_field(info.data(), 0, field, value);
  manage(bench, node, UMAD_SM_ATTR_PORT_INFO, 1, info);
}

void set_pkeys(Bench& bench, unsigned node, const std::vector<uint16_t>& pkeys) {
  Frame table;
  for (const uint16_t pkey : pkeys) append_big_endian(table, pkey, 2);
  Attribute block{};
  std::copy(table.begin(), table.end(), block.begin());
  manage(bench, node, UMAD_SM_ATTR_PKEY_TABLE, 0, block);
}

uint32_t port_counter(Bench& bench, unsigned node, MAD_FIELDS field) {
  roce::Packet packet = make_request(IB_GSI_PORT_COUNTERS, 0);
  packet.lrh = {0, 0, static_cast<uint16_t>(Function(bench, node).port().lid), 0x99};
  packet.qpn = packet.source_qpn = roce::kManagementQpn;
  packet.qkey = HCA_GENERAL_SERVICES_QKEY;
  packet.payload[1] = UMAD_CLASS_PERF_MGMT;
  mad_set_field(&packet.payload[IB_PC_DATA_OFFS], 0, IB_PC_PORT_SELECT_F, 1);
  return mad_get_field(ask(bench, node, packet).value_or(Response{}).data.data(), 0, field);
}

QpOptions of(hca_service service, unsigned sl = 0, unsigned pkey_index = 0) {
  QpOptions options = impatient();
  options.service = service;
  options.sl = sl;
  options.pkey_index = pkey_index;
  return options;
}

// Whether a WRITE from one to the other arrives.
bool reaches(Function& from, Function& to, const QpOptions& first, const QpOptions& second) {
  Connection link(from, to, first, second);
  const Buffer source(from, 100), sink(to, 100);
  link.a.write(source.all(), sink.all());
  const bool completed = link.a.send_cq().wait().status == HCA_CQE_STATUS_OK;
  return completed && sink.bytes() == source.bytes();
}

class Infiniband : public TwoNodes {
 protected:
  Function pf_a{bench, 0}, pf_b{bench, 1};
};
using LongInfiniband = Infiniband;

TEST_F(Infiniband, OnlyPacketsOfAVfHaveAGrhAndItHoldsTheirOwnGuids) {
  for (const auto& [from, to] : {std::pair{&pf_a, &pf_b}, {&pf_a, &b}, {&a, &b}, {&a, &pf_a}}) {
    wire.clear();
    Connection link(*from, *to, of(HCA_SERVICE_RC, 6));
    Workload workload(*from, link.a, *to, link.b);
    workload.add_random(12, 9000);
    workload.run();
    EXPECT_EQ(wire.empty(), to == &pf_a) << "functions of one port need no wire";
    for (const Seen& packet : sent_by(0)) {
      EXPECT_EQ(
          std::tuple(packet.lrh.slid, packet.lrh.dlid, packet.lrh.sl, packet.lrh.vl, packet.ipv6),
          std::tuple(1, 2, 6, 2, to == &b));
      if (!packet.ipv6) continue;
      EXPECT_EQ(packet.source_ipv6, roce::make_ipv6(0xfe80ULL << 48, from->info().guid));
      EXPECT_EQ(packet.destination_ipv6, roce::make_ipv6(0xfe80ULL << 48, to->info().guid));
    }
  }
}

TEST_F(LongInfiniband, ADatagramSaysWhereItCameFromAndLmcGivesAPortSeveralLids) {
  set_port(bench, 0, {{IB_PORT_LID_F, 0x10}, {IB_PORT_LMC_F, 2}});
  set_port(bench, 1, {{IB_PORT_LID_F, 0x28}, {IB_PORT_LMC_F, 3}});
  Connection link(pf_a, pf_b, of(HCA_SERVICE_UD));
  const Buffer source(pf_a, 10), sink(pf_b, 50);
  link.b.receive(sink.all());
  for (const uint16_t dlid : {0x27, 0x30, 0x2d}) {
    hca_address_args args{};
    args.dlid = dlid;
    args.route.sl = 9;
    args.route.path_bits = 7;
    args.route.lacks_grh = 1;
    const AddressHandle address(pf_a, args);
    hca_send_request request = tb::make_request(HCA_WQE_OP_SEND);
    request.address = address.get();
    request.remote_qpn = link.b.address().qpn;
    request.qkey = kQkey;
    link.a.post(request, {source.all()});
    link.a.send_cq().wait_ok();
  }
  const hca_completion got = link.b.recv_cq().wait();
  EXPECT_EQ((std::vector<uint64_t>{got.length, got.source.slid, got.source.sl, got.source.path_bits,
                                   got.source.lacks_grh}),
            (std::vector<uint64_t>{50, 0x13, 9, 5, 1}));
  EXPECT_EQ(sink.bytes(40, 10), source.bytes());
  EXPECT_EQ(pf_b.counter("rx_wrong_address"), 2U);
}

TEST_F(Infiniband, APacketWithAWrongLidGidOrVlChangesNothing) {
  using Change = std::function<void(roce::Packet&)>;
  const std::vector<std::pair<std::string, Change>> changes = {
      {"rx_wrong_address", [](auto& packet) { packet.lrh.dlid = 3; }},
      {"rx_wrong_address", [](auto& packet) { packet.lrh.dlid = 0; }},
      {"rx_wrong_address", [](auto& packet) { packet.lrh.dlid = kPermissiveLid; }},
      {"rx_wrong_address", [](auto& packet) { packet.destination_ipv6[15] ^= 3; }},
      {"rx_wrong_address", [](auto& packet) { packet.destination_ipv6[7] ^= 1; }},
      {"rx_wrong_source", [](auto& packet) { packet.lrh.slid = 3; }},
      {"rx_wrong_source", [](auto& packet) { packet.source_ipv6[15] ^= 1; }},
      {"rx_wrong_ip_version", [](auto& packet) { packet.ipv6 = false; }},
      {"rx_wrong_pkey", [](auto& packet) { packet.pkey = 0x8001; }},
      {"rx_malformed", [](auto& packet) { packet.qpn = 0; }},
      {"rx_malformed", [](auto& packet) { packet.ipv6 = false, packet.lrh.vl = kManagementVl; }},
  };
  Connection link(a, b, of(HCA_SERVICE_UC));
  const Buffer source(a, 10), sink(b, 10);
  const std::vector<uint8_t> untouched = sink.bytes();
  for (const auto& [counter, change] : changes) {
    const uint64_t before = b.counter(counter);
    filter([&change = change](unsigned, roce::Packet& packet) { return change(packet), true; });
    link.a.write(source.all(), sink.all());
    bench.run_until_quiet();
    EXPECT_EQ(b.counter(counter), before + 1) << &change - &changes[0].second;
  }
  EXPECT_EQ(sink.bytes(), untouched);
}

TEST_F(Infiniband, PartitionsAreThePortsAndAVfHasOnlyThoseThatItsPfGivesIt) {
  const auto in = [](unsigned index) { return of(HCA_SERVICE_RC, 0, index); };
  set_pkeys(bench, 0, {0xffff, 0x8001, 0x0002, 0x0003});
  set_pkeys(bench, 1, {0xffff, 0x0001, 0x0002, 0x8003});
  EXPECT_TRUE(reaches(pf_a, pf_b, in(1), in(1)));
  EXPECT_FALSE(reaches(pf_a, pf_b, in(2), in(2))) << "two limited members";
  EXPECT_FALSE(reaches(pf_a, pf_b, in(1), in(3)));
  EXPECT_THROW(reaches(b, pf_a, in(1), in(1)), DriverError);

  // It is no full member where its port is not, and no member where its port is none.
  const std::array<uint16_t, HCA_VF_PKEYS> pkeys = {0x8001, 0x8002, 0x8003, 0x8004};
  EXPECT_EQ(hca_set_partitions(a.get(), 1, pkeys.data()), HCA_STATUS_PF_ONLY);
  EXPECT_EQ(hca_set_partitions(pf_a.get(), 1, pkeys.data()), HCA_STATUS_OK);
  const hca_port_info port = a.port();
  for (const auto& [index, pkey] : {std::pair{0, 0x8001}, {1, 0x0002}, {3, 0}}) {
    EXPECT_EQ(hca_port_pkey(&port, index), pkey);
  }
  EXPECT_TRUE(reaches(a, pf_b, in(0), in(1)));
  EXPECT_FALSE(reaches(a, pf_b, in(0), in(0)));
  EXPECT_FALSE(reaches(a, pf_b, in(1), in(2)));
  EXPECT_TRUE(reaches(a, pf_b, in(2), in(3)));

  // A connection ends with its port's membership.
  Connection link(pf_a, pf_b, in(1));
  EXPECT_EQ(pf_b.port().pkey_violations, pf_b.counter("rx_wrong_pkey"));
  set_pkeys(bench, 0, {0xffff});
  wire.clear();
  link.a.post(HCA_WQE_OP_WRITE, {});
  EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_RETRY_EXCEEDED);
  EXPECT_TRUE(wire.empty());
  EXPECT_EQ(port_counter(bench, 0, IB_PC_ERR_XMTCONSTR_F), 8U);
}

TEST_F(LongInfiniband, WhatAVfOrARouteMayNotHaveIsRefusedByName) {
  const auto address = [](Function& owner, uint16_t dlid, bool lacks_grh, uint8_t first = 0xfe) {
    hca_address_args args{};
    args.dlid = dlid;
    args.route.lacks_grh = lacks_grh;
    args.route.destination[0] = first;
    hca_address* made = nullptr;
    const hca_status status = hca_create_address_with(owner.pd(), &args, &made);
    return status == HCA_STATUS_OK ? hca_destroy_address(made) : status;
  };
  EXPECT_EQ(address(a, 2, true), HCA_STATUS_NEEDS_GRH);
  EXPECT_EQ(address(a, 0, false), HCA_STATUS_BAD_LID);
  EXPECT_EQ(address(a, 2, false, 0xff), HCA_STATUS_BAD_LID);
  EXPECT_EQ(address(pf_a, kFirstGroupLid, true), HCA_STATUS_BAD_LID);
  EXPECT_EQ(address(a, kFirstGroupLid, false, 0xff), HCA_STATUS_OK);

  const auto qp0 = [](Function& owner) {
    Cq cq(owner);
    hca_qp_config config{};
    config.send_cq = config.recv_cq = cq.get();
    config.caps = QpOptions().caps;
    config.service = HCA_SERVICE_UD;
    config.subnet_management = true;
    std::array<hca_qp*, 2> made{};
    const hca_status first = hca_create_qp(owner.pd(), &config, &made[0]);
    if (first != HCA_STATUS_OK) return first;
    const hca_status second = hca_create_qp(owner.pd(), &config, &made[1]);
    hca_destroy_qp(made[0]);
    return second;
  };
  EXPECT_EQ(qp0(a), HCA_STATUS_PF_ONLY);
  EXPECT_EQ(qp0(pf_a), HCA_STATUS_QP1_TAKEN);
  EXPECT_EQ(hca_set_subnet_manager(a.get(), true), HCA_STATUS_PF_ONLY);
}

TEST_F(LongInfiniband, TheManagerGivesAVfAnotherGuidUnlessItHasQps) {
  Attribute block{};
  block[15] = 0x77;
  {
    const Qp in_use(b);
    EXPECT_EQ(manage(bench, 1, UMAD_SM_ATTR_GUID_INFO, 0, block)[15], 0);
  }
  EXPECT_EQ(manage(bench, 1, UMAD_SM_ATTR_GUID_INFO, 0, block)[15], 0x77);
  EXPECT_EQ(b.port().guid, 0x77U);
  EXPECT_FALSE(reaches(a, b, impatient(), impatient())) << "by its old GUID";
}

TEST_F(Infiniband, TheMKeyGuardsThePortUntilItsLeaseEnds) {
  constexpr uint64_t kKey = 0x1234;
  const auto answer = [&](uint64_t key, const std::optional<Attribute>& data = std::nullopt) {
    return ask(bench, 1, make_request(UMAD_SM_ATTR_PORT_INFO, 1, data, key));
  };
  const auto key_in = [](std::optional<Response> response) {
    return response ? mad_get_field64(response->data.data(), 0, IB_PORT_MKEY_F) : UINT64_MAX;
  };
  Attribute info = manage(bench, 1, UMAD_SM_ATTR_PORT_INFO, 1);
  info[32] &= 0xf0;  // No change of either state.
  info[33] &= 0x0f;
  mad_set_field64(info.data(), 0, IB_PORT_MKEY_F, kKey);
  mad_set_field(info.data(), 0, IB_PORT_MKEY_LEASE_F, 3);
  for (const auto& [level, shown] : {std::pair<int, uint64_t>{0, kKey}, {1, 0}, {2, UINT64_MAX}}) {
    mad_set_field(info.data(), 0, IB_PORT_MKEY_PROT_BITS_F, level);
    EXPECT_EQ(key_in(answer(kKey, info)), kKey);
    EXPECT_EQ(key_in(answer(7)), shown);
    EXPECT_FALSE(answer(7, info));
  }
  bench.run_for(2 * kSecond);
  Response response = answer(kKey).value_or(Response{});
  EXPECT_EQ(mad_get_field(response.data.data(), 0, IB_PORT_MKEY_VIOL_F), 2U);
  bench.run_for(2 * kSecond);
  EXPECT_FALSE(answer(7)) << "the right key has stopped the lease";
  bench.run_for(3 * kSecond + kMillisecond);
  EXPECT_EQ(key_in(answer(7)), kKey);
}

TEST_F(Infiniband, OnlyThePfsHostMayAskTheAgentsDirectly) {
  Frame mad = make_request(UMAD_SM_ATTR_NODE_INFO, 0).payload;
  const struct hca_call call = {HCA_COMMAND_OP_LOCAL_MAD, 0, nullptr, 0, mad.data(), mad.size(), 0};
  EXPECT_EQ(hca_call(a.get(), &call), HCA_STATUS_PF_ONLY);
  ASSERT_EQ(hca_call(pf_a.get(), &call), HCA_STATUS_OK);
  EXPECT_EQ(mad_get_field(mad.data(), 0, IB_MAD_RESPONSE_F), 1U);
  EXPECT_EQ(mad_get_field64(&mad[IB_SMP_DATA_OFFS], 0, IB_NODE_GUID_F), pf_a.info().guid);
}

TEST_F(LongInfiniband, AWrongOrMutatedSmpIsRefusedAndTheAgentGoesOn) {
  const auto status = [&](const roce::Packet& packet) {
    return ask(bench, 1, packet).value_or(Response{UINT16_MAX, {}}).status;
  };
  const auto with = [](size_t offset, uint8_t value) {
    roce::Packet packet = make_request(UMAD_SM_ATTR_NODE_INFO, 0);
    packet.payload.at(offset) = value;
    return packet;
  };
  Attribute armed = manage(bench, 1, UMAD_SM_ATTR_PORT_INFO, 1);
  mad_set_field(armed.data(), 0, IB_PORT_PHYS_STATE_F, 0);
  mad_set_field(armed.data(), 0, IB_PORT_STATE_F, kArmed);
  EXPECT_EQ(status(with(2, 2)), UMAD_STATUS_BAD_VERSION);
  EXPECT_EQ(status(with(3, 0x12)), UMAD_STATUS_METHOD_NOT_SUPPORTED);
  EXPECT_EQ(status(with(3, UMAD_METHOD_SET)), UMAD_STATUS_ATTR_NOT_SUPPORTED);
  EXPECT_EQ(status(with(17, 0x19)), UMAD_STATUS_ATTR_NOT_SUPPORTED);
  EXPECT_EQ(status(with(7, 2)), UINT16_MAX) << "a route that goes on";
  EXPECT_EQ(status(make_request(UMAD_SM_ATTR_PORT_INFO, 2)), UMAD_STATUS_INVALID_ATTR_VALUE);
  EXPECT_EQ(status(make_request(UMAD_SM_ATTR_PORT_INFO, 1, armed)), UMAD_STATUS_INVALID_ATTR_VALUE);

  for (int round = 0; round < 40; round++) {
    roce::Packet packet = make_request(UMAD_SM_ATTR_NODE_DESC + round % 9, round % 2);
    for (int i = 0; i < 3; i++) packet.payload[bench.random()() % 36] = bench.random()();
    if (packet.payload[3] == UMAD_METHOD_SET) continue;
    bench.fabric().inject(1, roce::build(packet));
    if (round % 20 > 14) bench.run_until_quiet();  // The rest overfill its buffers.
  }
  EXPECT_TRUE(reaches(a, b, impatient(), impatient()));
  EXPECT_EQ(status(with(0, 1)), UMAD_STATUS_SUCCESS);
}

TEST_F(Infiniband, EveryCapturedPacketIsIntactAndItsCrcsAreMadeAgain) {
  const char* vectors = std::getenv("VECTORS");
  if (vectors == nullptr) GTEST_SKIP() << "VECTORS is not set";
  const std::vector<Frame> packets = read_pcap(std::string(vectors) + "/ib/infiniband.pcap");
  const uint32_t packets_before = port_counter(bench, 1, IB_PC_RCV_PKTS_F);
  for (const Frame& packet : packets) bench.fabric().inject(1, packet), bench.run_until_quiet();
  EXPECT_EQ(port_counter(bench, 1, IB_PC_RCV_PKTS_F), packets_before + packets.size() + 1);
  for (const char* counter : {"rx_bad_icrc", "rx_malformed"}) EXPECT_EQ(b.counter(counter), 0U);

  // Node 1's CRCs of each are right if a copy with one other bit in its ICRC alone is refused.
  for (const Frame& packet : packets) {
    Frame spoilt = packet;
    spoilt[spoilt.size() - 3] ^= 1;
    bench.fabric().inject(1, resealed(spoilt));
    bench.run_until_quiet();
    EXPECT_TRUE(roce::intact(packet));
  }
  EXPECT_EQ(b.counter("rx_bad_icrc"), packets.size());
  EXPECT_EQ(packets.size(), 43U);
}

BenchOptions switched(unsigned nodes) {
  BenchOptions options;
  options.nodes = nodes;
  options.subnet.always_switch = true;
  return options;
}

// QPs wait for the blocked VL, with both requests and replies.
void block_a_lane(size_t qps) {
  Bench bench(switched(2));
  Function a(bench, 0), b(bench, 1);
  QpOptions patient = of(HCA_SERVICE_RC, 1);
  patient.ack_timeout = 0;
  const Buffer source(a, (1 << 19) / qps), sink(b, source.size()), read_back(b, source.size());
  std::deque<Connection> blocked;
  while (blocked.size() < qps) blocked.emplace_back(a, b, patient);
  Connection free(a, b, of(HCA_SERVICE_RC, 2));

  Switch& hub = *bench.subnet().the_switch();
  hub.block(2, 1 << 1);
  for (Connection& link : blocked) link.a.write(source.all(), sink.all());
  for (Connection& link : blocked) link.b.read(read_back.all(), source.all());
  Workload workload(a, free.a, b, free.b);
  workload.add_random(30, 20000);
  workload.run();
  for (Connection& link : blocked) EXPECT_FALSE(link.a.send_cq().poll());
  blocked.pop_back();  // Nor does it stop firmware,
  if (qps < profile_size("SendSlots"))
    bench.run_for(20 * kMillisecond);  // or keep the adapter busy.
  EXPECT_GT(port_counter(bench, 0, IB_PC_XMT_WAIT_F), 0U);

  hub.block(2, 0);
  for (Connection& link : blocked) link.a.send_cq().wait_ok(), link.b.send_cq().wait_ok();
  EXPECT_TRUE(sink.bytes() == source.bytes() && read_back.bytes() == source.bytes());
  EXPECT_EQ(port_counter(bench, 0, IB_PC_XMT_DISCARDS_F) + hub.overruns(), 0U);
}

TEST(VirtualLanes, ABlockedOneStopsNoOtherAndLosesNothing) { block_a_lane(4); }

TEST(LongVirtualLanes, NorWithMoreQpsWaitingThanThereAreSlots) {
  block_a_lane(profile_size("SendSlots") + 6);
}

TEST(VirtualLanes, ShareASlowLinkByTheWeightsThatTheManagerSets) {
  BenchOptions options;
  options.gigabits = 40;
  Bench bench(options);
  Function a(bench, 0), b(bench, 1);
  manage(bench, 0, UMAD_SM_ATTR_VL_ARB_TABLE, 1 << 16, Attribute{0, 51, 1, 153});
  QpOptions light = of(HCA_SERVICE_RC, 0), heavy = of(HCA_SERVICE_RC, 1);
  light.mtu = heavy.mtu = 1024;  // 17 blocks.
  Connection first(a, b, light), second(a, b, heavy);
  const Buffer source(a, 1 << 18), sink(b, 1 << 18);
  std::vector<unsigned> vls;
  bench.fabric().observe([&](unsigned from, const Frame& frame, uint64_t) {
    if (from == 0) vls.push_back(vl_of(frame));
  });
  first.a.write(source.all(), sink.all());
  second.a.write(source.all(), sink.all());
  second.a.send_cq().wait_ok();
  EXPECT_NEAR(std::count(vls.begin() + 60, vls.begin() + 300, 1), 180, 3);
  first.a.send_cq().wait_ok();
}

TEST(LongVirtualLanes, ThreeSendersIntoOneSlowHostLoseNothing) {
  BenchOptions options = switched(4);
  options.pcie.stall_chance = 0.7;
  Bench bench(options);
  Function sink(bench, 3);
  const Buffer to(sink, 1 << 18);
  std::deque<Function> senders;
  std::deque<Buffer> buffers;
  std::deque<Connection> links;
  for (unsigned node = 0; node < 3; node++) {
    buffers.emplace_back(senders.emplace_back(bench, node), 1 << 16);
    links.emplace_back(senders.back(), sink);
  }
  for (unsigned i = 0; i < 3; i++) links[i].a.write(buffers[i].all(), to.part(i << 16, 1 << 16));
  for (unsigned i = 0; i < 3; i++) {
    links[i].a.send_cq().wait_ok();
    EXPECT_EQ(to.bytes(i << 16, 1 << 16), buffers[i].bytes());
  }
  EXPECT_EQ(sink.counter("rx_packets"), 3 * 16U) << "none was sent twice";
}

TEST(Guids, TheLastVfThatAManagerCanKnowHasThePortAndTheNextHasNot) {
  BenchOptions options;
  options.vfs = HCA_PORT_GUIDS;
  if (profile_size("NumVfs") < options.vfs) GTEST_SKIP() << "the profile has fewer VFs";
  Bench bench(options);
  Function last(bench, 0, HCA_PORT_GUIDS - 1), next(bench, 0, HCA_PORT_GUIDS), peer(bench, 1);
  EXPECT_TRUE(reaches(last, peer, {}, {}));
  EXPECT_EQ(next.port().state, kDown);
  EXPECT_THROW(Qp{next}, DriverError);
}

// RC over 4x lanes with skew, swapped pairs, bit errors and lost flow-control packets.
void endure(unsigned seed, unsigned requests) {
  BenchOptions options;
  options.seed = seed;
  options.subnet = {true, seed % 2 == 0, 512, /*lanes=*/4, /*skew_bits=*/47, /*swapped=*/0b0110};
  options.wire.flow_loss = 0.3;
  Bench bench(options);
  Function a(bench, 0), b(bench, 1);
  EXPECT_EQ(a.port().width, 2U);
  QpOptions patient;
  patient.mtu = 1024;
  Connection link(a, b, patient);
  LaneLink& cable = bench.subnet().lanes(0);
  const auto work = [&](double bit_errors) {
    for (const unsigned end : {0, 1}) cable.lanes(end).bit_errors = bit_errors;
    Workload workload(a, link.a, b, link.b);
    workload.add_random(requests, 6000);
    workload.run();
    for (const unsigned end : {0, 1}) cable.lanes(end).bit_errors = 0;
    bench.run_until_quiet();
  };
  work(2e-5);
  EXPECT_GT(port_counter(bench, 0, IB_PC_ERR_SYM_F), 0U);

  // A slip of one lane is recovered from, with no word to the manager.
  cable.lanes(1).delay_bits[1] += 23;
  cable.stir();
  work(0);
  EXPECT_GT(port_counter(bench, 0, IB_PC_LINK_RECOVERS_F), 0U);

  // The cable is out for a second in mid-message, which the QP's retries outlast.
  patient.ack_timeout = 17;
  Connection lasting(a, b, patient);
  const Buffer source(a, 40000), sink(b, 40000);
  lasting.a.write(source.all(), sink.all());
  bench.run_for(10 * kMicrosecond);
  cable.pulled = true;
  bench.run_for(kSecond);
  EXPECT_EQ(a.port().state, kDown);
  EXPECT_NE(sink.bytes(), source.bytes());
  cable.pulled = false;
  bring_up(bench);
  lasting.a.send_cq().wait_ok();
  EXPECT_EQ(sink.bytes(), source.bytes());
  EXPECT_EQ(port_counter(bench, 0, IB_PC_LINK_DOWNED_F), 1U);

  work(0);  // It would stall, had credit leaked.
  for (const unsigned node : {0, 1})
    EXPECT_EQ(port_counter(bench, node, IB_PC_ERR_EXCESS_OVR_F), 0U);
}

TEST(Lanes, RcLosesNothingToABadOrPulledCable) { endure(1, 30); }

TEST(LongLanes, NorOnOtherCablesOrBehindTheSwitch) {
  for (unsigned seed = 2; seed < 6; seed++) endure(seed, 100);
}

TEST(Lanes, OneLaneIsEnough) {
  BenchOptions options;
  options.subnet.lanes = 1;
  Bench bench(options);
  Function a(bench, 0), b(bench, 1);
  EXPECT_EQ(a.port().width, 1U);
  EXPECT_TRUE(reaches(a, b, {}, {}));
}

}  // namespace
}  // namespace tb::ib

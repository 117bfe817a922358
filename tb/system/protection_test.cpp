// Bad keys, WQEs and doorbells: an error for their owner, and nothing for anyone else.
#include <cstring>
#include <deque>
#include <set>

#include "tb/system/two_nodes.h"
#include "tb/system/workload.h"

namespace tb {
namespace {

class Protection : public TwoNodes {
 protected:
  Protection() : TwoNodes(options()) {}

  static BenchOptions options() {
    BenchOptions options = usual();
    options.push_wqes = false;  // So that a test can alter a WQE as it is fetched.
    return options;
  }

  // Every test ends by showing that a connection made before it is unharmed.
  void TearDown() override {
    bench.node(0).memory.on_access = bench.node(1).memory.on_access = {};
    Workload workload(a, bystander.a, b, bystander.b, 1 << 14);
    workload.add_random(10, 256);
    workload.run();
    TwoNodes::TearDown();
  }

  // Alters each WQE of node 0 whose immediate is kMark, as it is fetched.
  static constexpr uint32_t kMark = 0x600d600d;
  using Edit = std::function<void(hca_send_wqe&)>;
  void edit_marked_wqes(const Edit& edit) {
    bench.node(0).memory.on_access = [edit](const HostMemory::Access& read) {
      hca_send_wqe wqe{};
      for (size_t at = 0; !read.write && at + sizeof wqe <= read.size; at += HCA_WQE_BLOCK_BYTES) {
        std::memcpy(&wqe, &read.data[at], sizeof wqe);
        if (wqe.immediate == kMark) edit(wqe);
        std::memcpy(&read.data[at], &wqe, sizeof wqe);
      }
      return true;
    };
  }

  static void ring(Function& function, hca_doorbell_kind kind, const Qp& qp, uint32_t value) {
    const uint32_t index = hca_qp_number(qp.get()) % profile_size("NumQps");
    function.platform().write_doorbell(function.platform().context,
                                       hca_doorbell_page(function.get()),
                                       kind * HCA_DOORBELL_STRIDE, index << 16 | value);
  }

  // SGEs of 64 bytes that `owner` may not read or write, and the memory behind them.
  struct BadKeys {
    explicit BadKeys(Function& owner)
        : neighbour(owner.bench(), owner.node().number(), vf_or_pf(2)),
          sibling(owner.bench(), owner.node().number(), owner.number()),
          good(owner, 5000, 100),
          others(neighbour, 64),
          other_domain(sibling, 64),
          freed(owner, 64) {
      freed.deregister();
      for (const Buffer* buffer : {&good, &others, &other_domain, &freed})
        before.push_back(buffer->bytes());
    }

    [[nodiscard]] std::vector<hca_sge> sges() const {
      return {others.all(),
              other_domain.all(),
              freed.all(),
              {good.address(), 64, good.key() ^ 0x80000000},
              {good.address(), 64, 0},
              {good.address() - 1, 64, good.key()},
              good.part(5000 - 63, 64),
              {good.address() + (uint64_t{1} << 40), 64, good.key()},
              {good.address() + (uint64_t{1} << 63), 64, good.key()},
              {~uint64_t{0} - 31, 64, good.key()}};
    }

    [[nodiscard]] bool untouched() const {
      return good.guards_intact() && before == std::vector{good.bytes(), others.bytes(),
                                                           other_domain.bytes(), freed.bytes()};
    }

    Function neighbour, sibling;
    Buffer good, others, other_domain, freed;
    std::vector<std::vector<uint8_t>> before;
  };

  Connection bystander{a, b, roomy(256)};
};

TEST_F(Protection, ABadRemoteKeyGivesAnErrorAndNoDma) {
  const BadKeys keys(b);
  Buffer local(a, 64);
  const std::vector<uint8_t> before = local.bytes();
  Connection link(a, b);
  for (const hca_sge& remote : keys.sges()) {
    for (const hca_wqe_op op : {HCA_WQE_OP_WRITE, HCA_WQE_OP_READ}) {
      size_t requests = 0;
      bench.node(1).memory.on_access = [&](const HostMemory::Access&) {
        requests++;
        return true;
      };
      link.a.post(op, {local.all()}, remote);
      link.a.write(local.all(), keys.good.part(0, 64));  // Already on its way, and must not land.
      const std::vector<hca_completion> completions = link.a.send_cq().wait(2);
      bench.run_until_quiet();
      bench.node(1).memory.on_access = {};

      EXPECT_EQ(completions[0].status, HCA_CQE_STATUS_REMOTE_ACCESS);
      EXPECT_EQ(completions[1].status, HCA_CQE_STATUS_FLUSHED);
      EXPECT_LE(requests, 1u) << "only the good key's page table may be read";
      link.reconnect();
    }
  }
  EXPECT_TRUE(keys.untouched());
  EXPECT_EQ(local.bytes(), before);
}

TEST_F(Protection, ABadLocalKeyFailsItsOwnRequestAndNoEarlierOne) {
  const BadKeys keys(a);
  Buffer remote(b, 200);
  const std::vector<uint8_t> before = remote.bytes(64, 136);
  Connection link(a, b);
  unsigned round = 0;
  for (const hca_sge& local : keys.sges()) {
    for (const hca_wqe_op op : {HCA_WQE_OP_WRITE, HCA_WQE_OP_READ}) {
      std::vector<hca_sge> sges = {local};
      if (round++ % 3 == 0) sges.push_back(keys.good.part(0, 8));
      link.a.write(keys.good.part(0, 64), remote.part(0, 64));
      link.a.post(op, sges, remote.part(64, 72), 0);
      link.a.read(keys.good.part(0, 64), remote.part(136, 64));
      const std::vector<hca_completion> completions = link.a.send_cq().wait(3);
      EXPECT_EQ(completions[0].status, HCA_CQE_STATUS_OK);
      EXPECT_EQ(completions[1].status, HCA_CQE_STATUS_LOCAL_PROTECTION);
      EXPECT_EQ(completions[2].status, HCA_CQE_STATUS_FLUSHED);
      link.reconnect();
    }
  }
  EXPECT_TRUE(keys.untouched());
  EXPECT_EQ(remote.bytes(64, 136), before);
}

TEST_F(Protection, RightsOfKeysAndQpsAreEnforced) {
  Buffer local(a, 64), constant(a, 64, 0, 0);
  Buffer readable(b, 64, 0, HCA_ACCESS_REMOTE_READ_MASK);
  Buffer writable(b, 64, 0, HCA_ACCESS_LOCAL_WRITE_MASK | HCA_ACCESS_REMOTE_WRITE_MASK);
  const auto outcome = [&](hca_wqe_op op, const Buffer& here, const Buffer& there,
                           uint32_t access) {
    QpOptions options;
    options.access = access;
    Connection link(a, b, options);
    link.b.receive(there.all());
    link.a.post(op, {here.all()}, there.all());
    return link.a.send_cq().wait().status;
  };
  const uint32_t all = QpOptions().access;
  EXPECT_EQ(outcome(HCA_WQE_OP_WRITE, constant, writable, all), HCA_CQE_STATUS_OK);
  EXPECT_EQ(outcome(HCA_WQE_OP_WRITE, local, readable, all), HCA_CQE_STATUS_REMOTE_ACCESS);
  EXPECT_EQ(outcome(HCA_WQE_OP_READ, local, writable, all), HCA_CQE_STATUS_REMOTE_ACCESS);
  EXPECT_EQ(outcome(HCA_WQE_OP_READ, constant, readable, all), HCA_CQE_STATUS_LOCAL_PROTECTION);
  EXPECT_EQ(outcome(HCA_WQE_OP_SEND, local, readable, all), HCA_CQE_STATUS_REMOTE_OPERATION);
  EXPECT_EQ(outcome(HCA_WQE_OP_WRITE, local, writable, 0), HCA_CQE_STATUS_REMOTE_INVALID_REQUEST);
  EXPECT_EQ(outcome(HCA_WQE_OP_READ, local, readable, 0), HCA_CQE_STATUS_REMOTE_INVALID_REQUEST);
}

TEST_F(Protection, AWriteThatEndsOutOfBoundsWritesNothing) {
  Connection link(a, b, roomy(256));
  Buffer from(a, 1001), to(b, 1000);
  const std::vector<uint8_t> before = to.bytes();
  link.a.write(from.all(), to.part(0, 1001));
  EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_REMOTE_ACCESS);
  EXPECT_EQ(to.bytes(), before);
}

TEST_F(Protection, ASendLongerThanItsReceiveFailsAtBothEnds) {
  Connection link(a, b, roomy(256));
  Buffer from(a, 601), to(b, 600);
  link.b.receive({to.part(0, 300), to.part(300, 300)});
  link.b.receive(to.all());
  link.a.send(from.all());
  EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_REMOTE_INVALID_REQUEST);
  const std::vector<hca_completion> received = link.b.recv_cq().wait(2);
  EXPECT_EQ(received[0].status, HCA_CQE_STATUS_LOCAL_LENGTH);
  EXPECT_EQ(received[1].status, HCA_CQE_STATUS_FLUSHED);
  EXPECT_TRUE(to.guards_intact());
}

// Deregistration unmaps the pages, so any later DMA would be a host fault and fail the test.
TEST_F(Protection, NoDmaOutlivesADeregistration) {
  for (const hca_wqe_op op : {HCA_WQE_OP_WRITE, HCA_WQE_OP_READ}) {
    for (const bool local_goes : {false, true}) {
      Connection link(a, b);
      Buffer local(a, 1 << 21), remote(b, local.size());
      link.a.post(op, {local.all()}, remote.all());
      bench.run_for(3 * kMicrosecond);
      (local_goes ? local : remote).deregister();
      EXPECT_EQ(link.a.send_cq().wait().status,
                local_goes ? HCA_CQE_STATUS_LOCAL_PROTECTION : HCA_CQE_STATUS_REMOTE_ACCESS);
    }
  }
}

TEST_F(Protection, AReusedKeyIndexHasNoStaleTranslation) {
  Connection link(a, b);
  Buffer from(a, 2 * HCA_PAGE_BYTES);
  std::set<uint32_t> used;  // Firmware draws each index from the first 16 that are free.
  for (unsigned reuses = 0; reuses < 2;) {
    Buffer to(b, from.size());
    reuses += !used.insert((to.key() >> HCA_KEY_INDEX_SHIFT) % profile_size("NumKeys")).second;
    link.a.write(from.all(), to.all());
    link.a.send_cq().wait_ok();
    EXPECT_EQ(to.bytes(), from.bytes());
  }
}

using LongProtection = Protection;

TEST_F(LongProtection, AKeysGenerationCanComeRoundAgain) {
  if (profile_size("NumKeys") > 128) GTEST_SKIP() << "too slow on this profile";
  Connection link(a, b);
  Buffer from(a, 2 * HCA_PAGE_BYTES);
  Function pf(bench, 1, 0);
  std::deque<Buffer> others;
  const auto take_every_key = [&] {
    for (;;) others.emplace_back(pf, 1);
  };
  EXPECT_ANY_THROW(take_every_key());
  others.pop_back();  // So one index is left to draw.
  for (unsigned use = 0; use <= 256; use++) {
    Buffer to(b, from.size());
    if (use % 256 != 0) continue;  // So that the first use's line stays in the TLB.
    link.a.write(from.all(), to.all());
    link.a.send_cq().wait_ok();
    EXPECT_EQ(to.bytes(), from.bytes());
  }
}

TEST_F(Protection, QpsCanBeDestroyedUnderLoad) {
  Buffer local(a, 1 << 16), remote(b, local.size());
  for (unsigned round = 0; round < 6; round++) {
    Connection link(a, b, roomy(1024));
    for (unsigned i = 0; i < 20; i++) {
      link.b.receive(remote.all());
      link.a.post(static_cast<hca_wqe_op>((i + round) % kTransferOps), {local.all()}, remote.all());
    }
    bench.run_for(bench.random()() % (5 * kMicrosecond));
    (round % 2 ? link.a : link.b).move_to(HCA_QP_STATE_RESET);
  }
}

TEST_F(Protection, AMalformedWqeGetsAnErrorCompletion) {
  Buffer local(a, 64), remote(b, 64);
  const std::pair<Edit, hca_cqe_status> cases[] = {
      {[](hca_send_wqe& wqe) { wqe.op = 0x77; }, HCA_CQE_STATUS_LOCAL_QP_OPERATION},
      {[](hca_send_wqe& wqe) { wqe.blocks = 0; }, HCA_CQE_STATUS_LOCAL_QP_OPERATION},
      {[](hca_send_wqe& wqe) { wqe.blocks = 9; }, HCA_CQE_STATUS_LOCAL_QP_OPERATION},
      {[](hca_send_wqe& wqe) { wqe.blocks = 8; },
       HCA_CQE_STATUS_LOCAL_QP_OPERATION},  // Past the producer.
      {[](hca_send_wqe& wqe) { wqe.num_sges = 3; }, HCA_CQE_STATUS_LOCAL_QP_OPERATION},
      {[](hca_send_wqe& wqe) { wqe.is_inline = 1; }, HCA_CQE_STATUS_LOCAL_QP_OPERATION},
      {[](hca_send_wqe& wqe) { wqe.length = 65; }, HCA_CQE_STATUS_LOCAL_LENGTH},
      {[](hca_send_wqe& wqe) { wqe.length = ~0U; }, HCA_CQE_STATUS_LOCAL_LENGTH},
      {[](hca_send_wqe& wqe) { wqe.num_sges = 0; }, HCA_CQE_STATUS_LOCAL_LENGTH}};
  Connection link(a, b);
  for (const auto& test : cases) {
    edit_marked_wqes(test.first);
    link.b.receive(remote.all());
    link.a.write(local.all(), remote.all());
    link.a.post(HCA_WQE_OP_WRITE_IMM, {local.part(0, 32), local.part(32, 32)}, remote.all(), 0,
                kMark);
    link.a.write(local.all(), remote.all());
    const std::vector<hca_completion> completions = link.a.send_cq().wait(3);
    EXPECT_EQ(completions[0].status, HCA_CQE_STATUS_OK);
    EXPECT_EQ(completions[1].status, test.second) << "case " << &test - cases;
    EXPECT_EQ(completions[2].status, HCA_CQE_STATUS_FLUSHED);
    EXPECT_FALSE(link.b.recv_cq().poll());
    link.reconnect();
  }
}

TEST_F(Protection, AWqeThatItsServiceLacksGetsAnErrorCompletion) {
  const Buffer local(a, 8);
  const std::pair<hca_service, hca_wqe_op> cases[] = {{HCA_SERVICE_UC, HCA_WQE_OP_READ},
                                                      {HCA_SERVICE_UC, HCA_WQE_OP_FETCH_ADD},
                                                      {HCA_SERVICE_UD, HCA_WQE_OP_WRITE},
                                                      {HCA_SERVICE_UD, HCA_WQE_OP_SEND_INVALIDATE}};
  for (const auto& [service, op] : cases) {
    QpOptions options;
    options.service = service;
    Connection link(a, b, options);
    edit_marked_wqes([op = op](hca_send_wqe& wqe) { wqe.op = op; });
    link.a.post(HCA_WQE_OP_SEND_IMM, {local.all()}, {}, 0, kMark);
    EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_LOCAL_QP_OPERATION) << op;
  }
  EXPECT_TRUE(wire.empty());
}

TEST_F(Protection, ADatagramCannotUseAnAddressHandleOfAnotherDomainOrAFreedOne) {
  QpOptions options;
  options.service = HCA_SERVICE_UD;
  Function neighbour(bench, 0, vf_or_pf(2));
  Connection link(a, b, options), neighbours(neighbour, b, options);
  const auto target_of = [&](Qp& qp, hca_address* address) {
    uint64_t target = 0;
    edit_marked_wqes([&](hca_send_wqe& wqe) { target = wqe.remote_address; });
    hca_send_request request = make_request(HCA_WQE_OP_SEND_IMM);
    request.immediate = kMark;
    request.address = address;
    qp.post(request);
    qp.send_cq().wait_ok();
    edit_marked_wqes([](hca_send_wqe&) {});
    return target;
  };
  const uint64_t others = target_of(neighbours.a, nullptr);
  const uint64_t freed = target_of(link.a, AddressHandle(a, hca_ipv4_route(b.info().ip)).get());
  const uint64_t beyond_the_table = target_of(link.a, nullptr) | 0x8000;

  for (const uint64_t target : {freed, others, beyond_the_table}) {
    edit_marked_wqes([target](hca_send_wqe& wqe) { wqe.remote_address = target; });
    link.a.post(HCA_WQE_OP_SEND_IMM, {}, {}, HCA_SEND_SIGNALLED, kMark);
    link.a.send(inline_data(&target, sizeof target), HCA_SEND_INLINE);  // It must not follow.
    EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_LOCAL_QP_OPERATION) << target;
    link.reconnect();
  }
  EXPECT_EQ(wire.size(), 3u);
}

TEST_F(Protection, AWqeThatShrinksBeforeAResendSendsNothingMore) {
  Connection link(a, b, roomy(1024));
  Buffer from(a, 12288), to(b, from.size());
  const uint32_t lost = (link.a.address().psn + 10) & kPsnMask;
  filter([&](unsigned node, roce::Packet& packet) { return node != 0 || packet.psn != lost; });
  edit_marked_wqes([fetches = 0](hca_send_wqe& wqe) mutable {
    if (fetches++ == 0) return;
    wqe.is_inline = 1;
    wqe.length = 8;
  });
  link.a.post(HCA_WQE_OP_WRITE, {from.all()}, to.all(), 0, kMark);
  EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_LOCAL_QP_OPERATION);
  EXPECT_EQ(sent_by(0).size(), 12u);
  bench.fabric().set_hook({});
}

TEST_F(Protection, AWqeThatGrowsInMidMessageFails) {
  if (profile_size("SendSlots") > 8)
    GTEST_SKIP() << "it takes too many QPs to make one give up its slot";
  constexpr size_t kLength = 10240;
  Buffer from(a, 2 * kLength), to(b, from.size());
  std::deque<Connection> links;
  while (links.size() <= profile_size("SendSlots")) links.emplace_back(a, b, roomy(256));
  edit_marked_wqes([fetches = 0](hca_send_wqe& wqe) mutable {
    if (fetches++ == 0) wqe.length = kLength;
  });
  links[0].b.receive(to.all());
  links[0].a.post(HCA_WQE_OP_SEND, {from.part(0, kLength), from.part(kLength, kLength)}, {}, 0,
                  kMark);
  for (size_t i = 1; i < links.size(); i++) links[i].a.write(from.all(), to.all());
  EXPECT_EQ(links[0].a.send_cq().wait().status, HCA_CQE_STATUS_LOCAL_QP_OPERATION);
  for (size_t i = 1; i < links.size(); i++) links[i].a.send_cq().wait_ok();
}

TEST_F(Protection, NoRequestLeavesAfterItsQpsFailedCompletion) {
  Connection link(a, b, roomy(256));
  Buffer from(a, 1 << 16), to(b, 8);
  link.a.write(from.all(), to.all());
  EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_REMOTE_ACCESS);
  EXPECT_GT(a.counter("tx_cancelled"), 0u);
}

TEST_F(Protection, EachReadThatTheHostRefusesFailsItsRequest) {
  // A SEND reads its WQE, a page table and payload; its receiver a WQE and a page table.
  const std::tuple<unsigned, unsigned, hca_cqe_status> cases[] = {
      {0, 0, HCA_CQE_STATUS_LOCAL_QP_OPERATION},
      {0, 1, HCA_CQE_STATUS_LOCAL_PROTECTION},
      {0, 2, HCA_CQE_STATUS_LOCAL_PROTECTION},
      {1, 0, HCA_CQE_STATUS_REMOTE_OPERATION},
      {1, 1, HCA_CQE_STATUS_REMOTE_OPERATION}};
  for (const auto& [node, victim, status] : cases) {
    Connection link(a, b);
    Buffer from(a, 8, 4092), to(b, 8, 4092);
    const std::vector<uint8_t> before = to.bytes();
    bench.node(node).memory.on_access =
        [reads = 0U, victim = victim](const HostMemory::Access& access) mutable {
          return access.write || reads++ != victim;
        };
    link.b.receive(to.all());
    link.a.send(from.all());
    EXPECT_EQ(link.a.send_cq().wait().status, status) << "read " << victim << " of node " << node;
    EXPECT_EQ(to.bytes(), before);
    bench.node(node).memory.on_access = {};
  }
}

TEST_F(Protection, ADoorbellFromAnotherPageOrFunctionIsIgnored) {
  Function neighbour(bench, 0, vf_or_pf(2)), sibling(bench, 0, vf_or_pf(1));
  for (Function* stranger : {&neighbour, &sibling}) {
    ring(*stranger, HCA_DOORBELL_KIND_SEND, bystander.a, 1);
    ring(*stranger, HCA_DOORBELL_KIND_RECV, bystander.a, 1);
    ring(*stranger, HCA_DOORBELL_KIND_CQ_ARM, bystander.a, 1);
  }
  ring(a, static_cast<hca_doorbell_kind>(HCA_DOORBELL_KIND_COUNT), bystander.a, 1);
  bench.run_until_quiet();
  EXPECT_EQ(a.counter("bad_doorbells"), 7u);
  EXPECT_TRUE(wire.empty());
}

TEST_F(Protection, AProducerIndexBeyondItsRingFailsThatQp) {
  Buffer local(a, 8);
  Connection sender(a, b), receiver(a, b);
  ring(a, HCA_DOORBELL_KIND_SEND, sender.a, 0x7000);
  bench.run_until_quiet();
  EXPECT_EQ(sender.a.query().state, HCA_QP_STATE_ERROR);
  EXPECT_TRUE(wire.empty());

  ring(b, HCA_DOORBELL_KIND_RECV, receiver.b, 0x7000);
  bench.run_until_quiet();
  receiver.a.send(local.all());
  EXPECT_EQ(receiver.a.send_cq().wait().status, HCA_CQE_STATUS_REMOTE_OPERATION);
}

}  // namespace
}  // namespace tb

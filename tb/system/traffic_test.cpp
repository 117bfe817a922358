// Seeded random traffic against the memory model, and the ways that it can reach host memory.
#include <sys/mman.h>

#include <cstring>

#include "tb/system/two_nodes.h"
#include "tb/system/workload.h"

namespace tb {
namespace {

// Workloads in both directions of each of several connections.
class Crowd {
 public:
  void connect(Function& first, Function& second, const QpOptions& options, size_t requests) {
    Connection& link = links_.emplace_back(first, second, options);
    const size_t bytes = 8192 + 8 * options.mtu;
    workloads_.emplace_back(first, link.a, second, link.b, bytes).add_random(requests, options.mtu);
    workloads_.emplace_back(second, link.b, first, link.a, bytes).add_random(requests, options.mtu);
  }

  void run(Bench& bench) {
    std::vector<Actor*> all;
    for (Workload& workload : workloads_) all.push_back(&workload);
    run_all(bench, all);
  }

 private:
  std::deque<Connection> links_;
  std::deque<Workload> workloads_;
};

using Traffic = TwoNodes;

TEST_F(Traffic, FunctionsOfBothNodesMixEverythingUnderLoss) {
  Function a_pf(bench, 0), b_other(bench, 1, vf_or_pf(2));
  Crowd crowd;
  QpOptions shallow;
  shallow.read_depth = shallow.responder_depth = 1;
  crowd.connect(a, b, roomy(256), 120);
  crowd.connect(a, b_other, roomy(4096), 40);
  crowd.connect(a_pf, b, roomy(1024, shallow), 60);
  crowd.connect(a_pf, b_other, roomy(512), 80);
  crowd.connect(a, a_pf, roomy(2048), 40);
  crowd.connect(b, b, roomy(256), 60);
  bench.fabric().set_loss(0.02);
  crowd.run(bench);
  EXPECT_GT(a.counter("sequence_retries"), 0u);
}

TEST_F(Traffic, QpsOfOneAdapterTalkWithoutTheWire) {
  Function neighbour(bench, 0, vf_or_pf(2));
  const uint64_t frames = bench.fabric().statistics().frames;  // Of setting a subnet up.
  Crowd crowd;
  crowd.connect(a, neighbour, roomy(4096), 60);
  crowd.connect(a, a, roomy(256), 60);
  crowd.run(bench);
  EXPECT_EQ(bench.fabric().statistics().frames, frames);
  EXPECT_EQ(a.counter("timeout_retries") + a.counter("sequence_retries"), 0u);
}

TEST_F(Traffic, MoreQpsThanSlotsTakeTurnsPacketByPacket) {
  const size_t qps = profile_size("SendSlots") + 4;
  constexpr size_t kPackets = 40;
  constexpr size_t kLength = kPackets * 256;
  Cq sends(a), others(b);
  QpOptions first;
  first.mtu = 256;
  first.responder_depth = 0;
  QpOptions second = first;
  first.send_cq = first.recv_cq = &sends;
  second.send_cq = second.recv_cq = &others;
  Buffer from(a, qps * kLength), to(b, from.size());
  std::deque<Connection> links;
  for (size_t i = 0; i < qps; i++) links.emplace_back(a, b, first, second);
  for (size_t i = 0; i < qps; i++) {
    links[i].a.write(from.part(i * kLength, kLength), to.part(i * kLength, kLength));
  }
  sends.wait_ok(qps);

  EXPECT_EQ(to.bytes(), from.bytes());
  std::map<uint32_t, size_t> packets;
  for (const Seen& packet : sent_by(0)) {
    if (++packets[packet.qpn] == kPackets) break;
  }
  EXPECT_EQ(packets.size(), qps) << "a QP finished before another had begun";
}

TEST_F(Traffic, QpsWithEndlessShortMessagesGiveUpTheirSlots) {
  if (profile_size("SendSlots") > 8) GTEST_SKIP() << "it takes too many QPs";
  constexpr uint32_t kMessages = 200;
  QpOptions options;
  options.caps = {kMessages, 1, 3, 1, 0};
  Buffer from(a, 2048), to(b, 2048);
  // Of two blocks, so that a slot holds fewer WQEs than a QP may send before it must yield.
  const std::vector<hca_sge> sges = {from.part(0, 2000), from.part(2000, 40), from.part(2040, 8)};
  std::deque<Connection> hogs;
  while (hogs.size() < profile_size("SendSlots")) hogs.emplace_back(a, b, options);
  Connection late(a, b, roomy(4096));
  for (uint32_t n = 0; n < kMessages; n++) {
    for (Connection& hog : hogs) hog.a.post(HCA_WQE_OP_WRITE, sges, to.all(), 0);
  }
  // Too long a WQE to be pushed into the spare slot.
  late.a.post(HCA_WQE_OP_WRITE, std::vector(HCA_MAX_SGES, from.part(0, 1)), to.all());
  late.a.send_cq().wait_ok();
  EXPECT_LT(sent_by(0).size(), kMessages);
}

TEST_F(Traffic, ReadsStayWithinTheirDepthAndAFenceWaitsForThem) {
  QpOptions options;
  options.read_depth = 3;
  Connection link(a, b, options);
  Buffer local(a, 1200), remote(b, 1200), copy(b, 1200);
  for (size_t at = 0; at < 1200; at += 100)
    link.a.read(local.part(at, 100), remote.part(at, 100), 0);
  link.a.write(local.all(), copy.all(), HCA_SEND_SIGNALLED | HCA_SEND_FENCE);
  link.a.send_cq().wait_ok();

  EXPECT_EQ(copy.bytes(), remote.bytes());
  int outstanding = 0;
  int most = 0;
  for (const Seen& packet : wire) {
    outstanding += packet.opcode == roce::kReadRequest ? 1
                   : packet.opcode == roce::kReadOnly  ? -1
                                                       : 0;
    most = std::max(most, outstanding);
  }
  EXPECT_EQ(most, 3);
}

TEST_F(Traffic, APageTableOfThreeLevelsIsWalked) {
  constexpr size_t kBytes = (size_t{1} << 30) + (6 << 20);
  constexpr size_t kLength = 9000;
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  constexpr uint64_t kBase = 0xffffff0000000000;
  hca_mr* region = nullptr;
  b.call("register",
         [&] { return hca_create_mr(b.pd(), memory, kBytes, kBase, kFullAccess, &region); });
  Connection link(a, b);
  Buffer from(a, 3 << 20), back(a, kLength);  // The first has two levels.

  for (const size_t at :
       {size_t{0}, size_t{2 << 20} - 100, size_t{1 << 30} - 4500, kBytes - kLength}) {
    const size_t source = at % (from.size() - kLength);
    const hca_sge remote = {kBase + at, kLength, hca_mr_key(region)};
    link.a.write(from.part(source, kLength), remote);
    link.a.read(back.all(), remote);
    link.a.send_cq().wait_ok(2);
    EXPECT_EQ(std::memcmp(static_cast<uint8_t*>(memory) + at, from.data() + source, kLength), 0);
    EXPECT_EQ(back.bytes(), from.bytes(source, kLength));
  }
  EXPECT_EQ(hca_destroy_mr(region), HCA_STATUS_OK);
  munmap(memory, kBytes);
}

// Requests that complete without an ACK pass through the stage that also takes incoming packets.
// With no stalls and a wire faster than the datapath, they can come in every cycle.
TEST(Fairness, EndlessLocalCompletionsDoNotStarveIncomingPackets) {
  constexpr uint32_t kDepth = 64;
  BenchOptions fast;
  fast.gigabits = 400;
  Bench bench(fast);
  Function a(bench, 0), b(bench, 1);
  Connection link(a, b);
  const Buffer to(a, 4 * HCA_PAGE_BYTES), from(b, to.size());
  Cq cq(a, 16 * kDepth);
  QpOptions options;
  options.service = HCA_SERVICE_UC;
  options.send_cq = options.recv_cq = &cq;
  std::deque<Qp> hogs;
  std::deque<FastKey> keys;
  const bool with_keys = a.info().has_fast_keys;
  while (hogs.size() < (with_keys ? 16 : 4)) {
    hogs.emplace_back(a, options).connect({b.info().ip, /*qpn=*/1, /*psn=*/0});
    if (with_keys) keys.emplace_back(a).map({{to.data(), 8}}, to.address());
  }

  for (const bool edits_keys : {false, true}) {
    if (edits_keys && !with_keys) break;
    const auto post_two = [&](size_t n) {
      if (edits_keys) {
        hogs[n].enable(keys[n], 0, 0);
        hogs[n].invalidate(hca_mr_key(keys[n].get()));
      } else {
        hogs[n].post(HCA_WQE_OP_SEND, {}, {}, 0);
        hogs[n].post(HCA_WQE_OP_SEND, {});
      }
    };
    for (size_t i = 0; i < hogs.size() * kDepth / 2; i++) post_two(i % hogs.size());
    const auto keep_busy = [&] {
      while (const auto completion = cq.poll()) {
        EXPECT_EQ(completion->status, HCA_CQE_STATUS_OK);
        for (size_t n = 0; n < hogs.size(); n++) {
          if (hogs[n].get() == completion->qp) post_two(n);
        }
      }
    };
    const uint64_t warm = bench.now_ns() + 20 * kMicrosecond;
    bench.run_until("the hogs to get going", [&] { return keep_busy(), bench.now_ns() >= warm; });
    link.b.write(from.all(), to.all());
    std::optional<hca_completion> written;
    bench.run_until(
        "a WRITE to get past the hogs",
        [&] { return keep_busy(), (written = link.b.send_cq().poll()).has_value(); },
        100 * kMicrosecond);
    EXPECT_EQ(written.value_or(hca_completion{}).status, HCA_CQE_STATUS_OK);
    cq.wait_ok(hogs.size() * kDepth / 2);
  }
  EXPECT_EQ(to.bytes(), from.bytes());
}

TEST_F(Traffic, OneMissServesEightPages) {
  Connection link(a, b);
  Buffer from(a, 16 * HCA_PAGE_BYTES), to(b, from.size());
  link.a.write(from.all(), to.all());
  link.a.write(from.all(), to.all());
  link.a.send_cq().wait_ok(2);
  EXPECT_EQ(a.counter("tx_tlb_misses"), 2u);
  EXPECT_EQ(b.counter("rx_tlb_misses"), 2u);
}

// The bench ends the run if a TLP crosses 4 KiB or exceeds MPS or MRRS, and the pages beside a
// buffer's are unmapped.
class PageEdges : public TwoNodes,
                  public testing::WithParamInterface<std::pair<unsigned, unsigned>> {
 protected:
  PageEdges() : TwoNodes(options()) {}

  static BenchOptions options() {
    BenchOptions options = usual();
    std::tie(options.pcie.max_payload, options.pcie.max_read_request) = GetParam();
    options.pcie.split_chance = 1;
    return options;
  }
};
INSTANTIATE_TEST_SUITE_P(Traffic, PageEdges,
                         testing::Values(std::pair{128, 128}, std::pair{256, 4096},
                                         std::pair{512, 1024}));

TEST_P(PageEdges, BuffersAtEveryOffsetNearAPagesEndCopyExactly) {
  Connection link(a, b);
  Buffer from(a, 2 * HCA_PAGE_BYTES), to(b, 2 * HCA_PAGE_BYTES);
  for (size_t offset = 4032; offset < HCA_PAGE_BYTES; offset++) {
    to.randomize();
    std::vector<uint8_t> expected = to.bytes();
    // One piece crosses into the second page, and one ends with it.
    const size_t tail = HCA_PAGE_BYTES - offset;
    for (const auto& [at, length] :
         {std::pair{offset, size_t{1100}}, {HCA_PAGE_BYTES + offset, tail}}) {
      const size_t source = length == tail ? at : 4032 + (offset * 7) % 64;
      link.a.write(from.part(source, length), to.part(at, length));
      std::copy_n(from.data() + source, length, expected.data() + at);
    }
    link.a.send_cq().wait_ok(2);
    ASSERT_EQ(to.bytes(), expected) << "at offset " << offset;
  }
}

}  // namespace
}  // namespace tb

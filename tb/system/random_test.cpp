// Everything at once on a bad wire, and packets that no adapter should send.
#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "tb/system/actors.h"

namespace tb {
namespace {

using namespace roce;
using Counts = std::map<std::string, uint64_t>;

// Each seed is a test of its own, and SEED moves them all.
class Seeded : public TwoNodes, public testing::WithParamInterface<unsigned> {
 protected:
  explicit Seeded(BenchOptions options) : TwoNodes(reseeded(std::move(options))) {}

  static BenchOptions reseeded(BenchOptions options) {
    options.seed += 1000ULL * GetParam();
    return options;
  }

  uint64_t below(uint64_t limit) { return bench.random()() % limit; }
  template <typename Choices>
  auto pick(const Choices& choices) {
    return choices[below(std::size(choices))];
  }
};

// ---- The mixture ----

class Mixture : public Seeded {
 protected:
  static constexpr unsigned kUsualMtu = 256;

  Mixture() : Seeded(slow_wire()) {}

  Function& any_function(unsigned node) {
    if (below(2) == 0) return node == 0 ? a : b;
    return others.at(2 * node + below(2));
  }

  // Workloads both ways. Inside one adapter nothing is lost, so no timeout may hide that it was.
  void add_connection(Function& first, Function& second, size_t requests) {
    QpOptions options = roomy(kUsualMtu << below(5));
    options.read_depth = options.responder_depth = 1 << below(5);
    if (below(3) == 0) options.send_psn = kPsnMask - below(100);
    if (&first.node() == &second.node()) options.ack_timeout = 0;
    Connection& link = links.emplace_back(first, second, options);
    const size_t bytes = 8192 + 8 * options.mtu;
    add<Workload>(first, link.a, second, link.b, bytes).add_random(requests, options.mtu);
    add<Workload>(second, link.b, first, link.a, bytes).add_random(requests, options.mtu);
    mtus[{second.node().number(), link.a.address().qpn}] = options.mtu;
    mtus[{first.node().number(), link.b.address().qpn}] = options.mtu;
  }

  template <typename Kind, typename... Arguments>
  Kind& add(Arguments&&... arguments) {
    auto actor = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
    Kind& added = *actor;
    actors.push_back(std::move(actor));
    return added;
  }

  // What `node` should have counted, by the rules for PSNs applied to the packets that reached it.
  Counts responder_counts(unsigned node) {
    std::map<uint32_t, uint32_t> expected_psn;
    for (const Seen& packet : sent_by(1 - node)) {
      if (is_rc_request(packet)) expected_psn.emplace(packet.qpn, packet.psn);
    }
    std::multiset<uint32_t> rnr_naks;
    for (const Seen& packet : sent_by(node)) {
      if (is_rnr_nak(packet)) rnr_naks.insert(packet.psn);
    }

    Counts counts = {{"rx_duplicates", 0}, {"rx_out_of_sequence", 0}, {"rx_not_ready", 0}};
    for (const Seen& packet : arrived) {
      if (packet.node == node || !is_rc_request(packet)) continue;
      uint32_t& expected = expected_psn.at(packet.qpn);
      const uint32_t ahead = (packet.psn - expected) & kPsnMask;
      if (ahead != 0) {
        counts[ahead > kPsnMask / 2 ? "rx_duplicates" : "rx_out_of_sequence"]++;
      } else if (rnr_naks.extract(packet.psn)) {
        counts["rx_not_ready"]++;
      } else {
        const unsigned mtu = mtus.emplace(Flow{1 - node, packet.qpn}, kUsualMtu).first->second;
        const bool long_read = packet.opcode == kReadRequest && packet.length != 0;
        expected += long_read ? (packet.length + mtu - 1) / mtu : 1;
      }
    }
    return counts;
  }

  static bool is_rc_request(const Packet& packet) {
    return packet.opcode < kUc && (packet.opcode < kReadFirst || packet.opcode > kAtomicAck);
  }

  using Flow = std::pair<unsigned, uint32_t>;  // The sending node and the QP that it sends to.
  std::map<Flow, unsigned> mtus;
  std::deque<Function> others;
  std::deque<Connection> links;
  std::optional<Srq> srq;
  std::vector<std::unique_ptr<Actor>> actors;
};
INSTANTIATE_TEST_SUITE_P(Random, Mixture, testing::Range(0U, 1U));
INSTANTIATE_TEST_SUITE_P(LongRandom, Mixture, testing::Range(1U, 12U));

TEST_P(Mixture, NoByteIsWrongNoCompletionLostAndTheCountersMatchTheCapture) {
  std::array<Counts, 2> seen;
  for (const char* name : {"tx_frames", "rx_frames"}) {  // Setting a subnet up takes some.
    seen[0][name] = a.counter(name);
    seen[1][name] = b.counter(name);
  }
  bench.fabric().observe([&](unsigned from, const Frame&, uint64_t) { seen[from]["tx_frames"]++; });
  bench.fabric().observe_arrivals([&](unsigned to, const Frame& frame, bool bad_fcs) {
    // InfiniBand's link layer drops a damaged packet itself, and counts it among the port's errors.
    if (bad_fcs && bench.options().link(to) == LinkType::kInfiniband) return;
    seen[to]["rx_frames"]++;
    if (parse(frame)) seen[to][bad_fcs ? "rx_mac_errors" : "rx_packets"]++;
  });
  for (unsigned node = 0; node < 2; node++) {
    others.emplace_back(bench, node, 0);
    others.emplace_back(bench, node, vf_or_pf(2));
  }

  for (unsigned i = 0; i < (profile_size("NumCqs") >= 64 ? 4 : 2); i++) {
    add_connection(any_function(0), any_function(1), 40);
  }
  const unsigned home = below(2);
  add_connection(any_function(home), any_function(home), 30);
  std::vector<std::pair<unsigned, UnreliableActor*>> unreliable;
  for (const hca_service service : {HCA_SERVICE_UC, HCA_SERVICE_UD}) {
    const unsigned to = below(2);
    unreliable.emplace_back(to, &add<UnreliableActor>(any_function(1 - to), any_function(to),
                                                      service, kUsualMtu << below(3), 50));
  }
  if (profile_size("NumSrqs") != 0) {
    add<SharedQueueActor>(any_function(0), b, srq.emplace(b), roomy(kUsualMtu),
                          SharedQueueActor::Shape{4, 15, 2, 16});
  }
  if (profile_size("HasFastKeys") != 0) {
    add<FastKeyActor>(any_function(home), any_function(1 - home), roomy(kUsualMtu), 10);
  }

  for (const char* rule : {"drop", "duplicate", "reorder,by=2", "delay,ns=20000", "bad-fcs"}) {
    bench.fabric().faults().add(rule + (",chance=" + std::to_string(0.005 + 0.001 * below(10))));
  }
  std::vector<Actor*> all;
  for (const auto& actor : actors) all.push_back(actor.get());
  run_all(bench, all);
  for (const Faults::Tally& tally : bench.fabric().faults().tallies()) EXPECT_GT(tally.hit, 0u);

  std::array<Counts, 2> counters = {a.counters(), b.counters()};
  std::array<Counts, 2> expected = {responder_counts(0), responder_counts(1)};
  ASSERT_EQ(counters[0]["rx_overflows"] + counters[1]["rx_overflows"], 0u)
      << "the wire is too fast for the models, which take each packet that arrives as received";
  for (const auto& [node, actor] : unreliable) {
    const UnreliableActor::Outcome outcome = actor->check(wire, arrived);
    expected[node]["rx_out_of_sequence"] += outcome.packets_after_gaps;
    expected[node]["rx_refused"] += outcome.packets_out_of_order;
  }
  for (unsigned node = 0; node < 2; node++) {
    expected[node].merge(seen[node]);
    expected[node]["tx_packets"] = sent_by(node).size() + counters[node]["loopback_packets"];
    expected[node]["rx_packets"] += counters[node]["loopback_packets"];
    expected[node]["qp_errors"] = 0;
    for (const auto& [name, count] : expected[node]) {
      EXPECT_EQ(counters[node].at(name), count) << name << " of node " << node;
    }
  }
}

// ---- Hostile packets ----

// Both ends are victims: each has memory that it offers, and memory that no packet may reach.
class Hostile : public Seeded {
 protected:
  static constexpr uint8_t kSecret = 0xee;
  static constexpr size_t kBytes = 5000;
  static constexpr unsigned kRequests = 12;

  struct Side {
    explicit Side(Function& owner)
        : stranger(owner.bench(), owner.node().number(), vf_or_pf(2)),
          open(owner, kBytes, 1001, widest_access()),
          constant(owner, kBytes, 8, HCA_ACCESS_REMOTE_READ_MASK),
          local_only(owner, kBytes, 0, HCA_ACCESS_LOCAL_WRITE_MASK),
          strangers(stranger, kBytes),
          freed(owner, kBytes),
          constant_bytes(constant.bytes()) {
      freed.deregister();
      for (const Buffer* buffer : secrets()) std::fill_n(buffer->data(), kBytes, kSecret);
    }
    [[nodiscard]] std::array<const Buffer*, 3> secrets() const {
      return {&local_only, &strangers, &freed};
    }
    void expect_untouched() const {
      EXPECT_TRUE(open.guards_intact() && constant.guards_intact());
      EXPECT_TRUE(constant.bytes() == constant_bytes);
      for (const Buffer* buffer : secrets()) {
        EXPECT_TRUE(buffer->guards_intact() && buffer->bytes() == std::vector(kBytes, kSecret));
      }
    }

    Function stranger;
    Buffer open, constant, local_only, strangers, freed;
    std::vector<uint8_t> constant_bytes;
  };

  Hostile() : Seeded(usual()) {}

  // Values at the edges that matter are likelier than any other.
  void mutate(Packet& packet, const Side& victim) {
    const Buffer& aim = *pick(std::array{&victim.open, &victim.open, &victim.constant,
                                         &victim.local_only, &victim.strangers, &victim.freed});
    const uint64_t any = bench.random()();
    const uint64_t near = below(17) - 8;
    switch (below(9)) {
      case 0:
        packet.opcode = service_of(packet.opcode) | below(kSendOnlyInv + 2);
        break;
      case 1:
        packet.psn = (packet.psn + pick(std::array{near, near, 0x800000 + near, any})) & kPsnMask;
        break;
      case 2:
        packet.payload.resize(pick(std::array{below(9), 256 + near, 4096 + near, below(4200)}));
        break;
      case 3:
        packet.length = pick(std::array{near, packet.length + near, 0x80000000 + near, any});
        break;
      case 4:
        packet.address += pick(std::array{near, kBytes, -kBytes, uint64_t{1} << below(64)});
        break;
      case 5:
        packet.syndrome = pick(std::array{0x60 + below(5), 0x21 + below(3), any});
        packet.ack_request = below(2) != 0;
        break;
      default:
        packet.key = packet.invalidate_key = aim.key();
        packet.address =
            aim.address() + pick(std::array{near, kBytes - packet.length + near, below(kBytes)});
        packet.swap_or_add = any;
    }
  }

  // A mutated copy, or one with any of its header bytes changed. Its checksums are right.
  Frame spoil(Packet packet, const Side& victim) {
    const bool by_field = below(4) != 0;
    for (uint64_t n = by_field ? 1 + below(3) : 0; n > 0; n--) mutate(packet, victim);
    Frame frame = build(packet);
    for (uint64_t n = by_field ? 0 : 1 + below(12); n > 0; n--) {
      frame[kBthOffset + below(std::min<size_t>(40, frame.size() - kBthOffset))] = below(256);
    }
    fix_icrc(frame);
    return frame;
  }

  void load(Qp& qp, const Side& own, const Side& peer) {
    const hca_service service = qp.options().service;  // Each offers the first few.
    const unsigned ops = service == HCA_SERVICE_UD   ? 2
                         : service == HCA_SERVICE_UC ? 4
                                                     : kTransferOps + 2 * a.info().has_atomics;
    for (unsigned i = 0; i < kRequests; i++) {
      const auto op = static_cast<hca_wqe_op>(below(ops));
      const size_t length = op >= kTransferOps ? 8 : random_length(bench.random(), 256);
      // Each part ends with its region, so that a byte too many is seen.
      const size_t word = op >= kTransferOps ? 1 : 0;
      qp.post(op, {own.open.part(kBytes - length, length)},
              peer.open.part(kBytes - length - word, length));
    }
  }

  void post_receives(Qp& qp, const Side& own) {
    try {
      for (;;) qp.receive({own.open.part(0, 100), own.open.part(kBytes - 800, 800)});
    } catch (const DriverError&) {  // Expected: it is full.
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Random, Hostile, testing::Range(0U, 1U));
INSTANTIATE_TEST_SUITE_P(LongRandom, Hostile, testing::Range(1U, 8U));

TEST_P(Hostile, PacketsHangNothingAndReachNoMemoryWithoutItsKey) {
  const std::array<Side, 2> sides = {Side(a), Side(b)};
  Connection bystander(a, b, roomy(256));
  QpOptions options = impatient(roomy(256));
  options.rnr_retry = 2;
  std::optional<Srq> srq;
  std::deque<Connection> links;
  for (const hca_service service :
       {HCA_SERVICE_RC, HCA_SERVICE_RC, HCA_SERVICE_UC, HCA_SERVICE_UD}) {
    options.service = service;
    QpOptions second = options;
    if (profile_size("NumSrqs") != 0 && links.empty()) second.srq = &srq.emplace(b);
    links.emplace_back(a, b, options, second);
  }

  size_t leaks = 0;
  bench.fabric().observe([&](unsigned, const Frame& frame, uint64_t) {
    for (const uint8_t forbidden : {kSecret, Buffer::kGuardByte}) {
      leaks += std::search_n(frame.begin(), frame.end(), 6, forbidden) != frame.end() ? 1 : 0;
    }
  });
  // What the packets are meant to cause. An unlucky seed needs more rounds for it.
  const auto not_yet_caused = [&] {
    const Counts counters = b.counters();
    for (const char* name : {"qp_errors", "rx_refused", "rx_duplicates", "rx_stale_responses"}) {
      if (counters.at(name) == 0) return std::string(name);
    }
    return std::string();
  };
  for (unsigned round = 0; round < 10 || !not_yet_caused().empty(); round++) {
    SCOPED_TRACE(round);
    ASSERT_LT(round, 40u) << "no packet caused " << not_yet_caused();
    // The first bad packet often ends a connection, so some rounds have few.
    const uint64_t odds = pick(std::array{3, 10, 30});
    bench.fabric().set_hook([&](unsigned from, Frame& frame) {
      const auto packet = parse(frame);
      if (!packet || below(packet->opcode < kUc ? odds : 2) != 0) return Fabric::Verdict::kPass;
      if (below(2) == 0) bench.fabric().inject(1 - from, spoil(*packet, sides[1 - from]));
      if (below(2) == 0) frame = spoil(*packet, sides[1 - from]);
      return Fabric::Verdict::kPass;
    });
    for (Connection& link : links) {
      post_receives(link.a, sides[0]);
      post_receives(link.b, sides[1]);
      load(link.a, sides[0], sides[1]);
      load(link.b, sides[1], sides[0]);
    }
    for (Connection& link : links) {
      link.a.send_cq().wait(kRequests);
      link.b.send_cq().wait(kRequests);
    }
    bench.run_until_quiet();
    bench.fabric().set_hook({});
    for (Connection& link : links) {
      while (link.a.recv_cq().poll() || link.b.recv_cq().poll()) continue;
    }
    for (const Side& side : sides) side.expect_untouched();
    ASSERT_EQ(leaks, 0u);
    for (Connection& link : links) {
      if (link.a.options().service == HCA_SERVICE_RC) link.reconnect();
    }
  }

  for (Connection& link : links) EXPECT_EQ(link.b.query().state, HCA_QP_STATE_RTS);
  Workload workload(a, bystander.a, b, bystander.b, 1 << 14);
  workload.add_random(20, 256);
  workload.run();
  EXPECT_EQ(b.counter("rx_bad_icrc"), 0u);
}

}  // namespace
}  // namespace tb

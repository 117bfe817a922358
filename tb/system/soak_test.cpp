// Every feature at once, round after round on the same adapters: both links, bad wires, stalls,
// congestion, changing shares, and VFs that are reset in the midst of it.
#include <iostream>
#include <list>
#include <memory>
#include <set>

#include "tb/models/ones_sum.h"
#include "tb/system/actors.h"
#include "tb/traffic/traffic.h"

namespace tb {
namespace {

constexpr unsigned kLeastMtu = 256;
constexpr unsigned kVictim = 3;  // The functions before it are never reset.

uint64_t below(Bench& bench, uint64_t limit) { return bench.random()() % limit; }

// UC or UD messages, or raw frames, at full speed. Whichever arrive must be as they were sent.
class Sprayer : public Actor {
 public:
  Sprayer(Function& from, Function& to, hca_service service, size_t& received)
      : from_(from),
        to_(to),
        link_(from, to, options(service, 0), options(service, HCA_RAW_FILTER_UNICAST_MASK)),
        source_(from, kMessages * kSlotBytes),
        slots_(to, kMessages * kSlotBytes),
        received_(received) {
    for (size_t i = 0; i < kMessages; i++) link_.b.receive(slots_.part(i * kSlotBytes, kSlotBytes));
  }

  bool advance() override {
    while (posted_ < kMessages) post(posted_++ * kSlotBytes);
    while (const auto sent = link_.a.send_cq().poll()) {
      EXPECT_EQ(sent->status, HCA_CQE_STATUS_OK);
      completed_++;
    }
    while (const auto arrival = link_.b.recv_cq().poll()) check(*arrival);
    return completed_ == kMessages;
  }

 private:
  static constexpr uint16_t kArp = 0x0806, kExperimental = 0x88b5;
  static constexpr size_t kMessages = 24, kSlotBytes = 1024, kHeaderBytes = 14;

  static QpOptions options(hca_service service, uint32_t filter) {
    QpOptions options;
    options.service = service;
    options.mtu = kLeastMtu;
    options.filter = filter;
    return options;
  }

  void post(size_t offset) {
    Bench& bench = from_.bench();
    const size_t length = kMinFrameBytes + below(bench, kSlotBytes / 2);
    Frame header;
    append_big_endian(header, to_.info().mac, 6);
    append_big_endian(header, from_.info().mac, 6);
    append_big_endian(header, kExperimental, 2);
    std::copy(header.begin(), header.end(), source_.data() + offset);

    Frame message = source_.bytes(offset, length);
    hca_send_request request = make_request(HCA_WQE_OP_SEND);
    if (from_.info().has_checksums != 0 && below(bench, 2) == 0) {
      request.flags |= HCA_SEND_CHECKSUM;
      request.checksum_start = kHeaderBytes + below(bench, 20);
      request.checksum_offset = below(bench, 20);
      message = finish_checksum(message, {request.checksum_start, request.checksum_offset});
    }
    sent_.insert(message);
    link_.a.post(request, {source_.part(offset, length)});
  }

  void check(const hca_completion& arrival) {
    const size_t lead = link_.b.options().service == HCA_SERVICE_UD ? HCA_ROUTE_BYTES : 0;
    ASSERT_EQ(arrival.status, HCA_CQE_STATUS_OK);
    const Frame message = slots_.bytes((arrival.id - 1) * kSlotBytes + lead, arrival.length - lead);
    const bool is_raw = link_.b.options().service == HCA_SERVICE_RAW;
    if (is_raw && read_big_endian(&message.at(12), 2) == kArp) return;  // An answer to firmware.
    EXPECT_EQ(sent_.count(message), 1U) << "of service " << link_.b.options().service;
    received_++;
  }

  Function &from_, &to_;
  Connection link_;
  Buffer source_, slots_;
  std::set<Frame> sent_;
  size_t posted_ = 0, completed_ = 0;
  size_t& received_;
};

// A VF with requests under way in both directions, which is reset at a random moment.
class Victim : public Actor {
 public:
  Victim(Bench& bench, unsigned node, Function& peer)
      : function_(bench, node, kVictim),
        link_(function_, peer, impatient()),
        local_(function_, kBytes),
        remote_(peer, kBytes) {}

  ~Victim() override {
    function_.abandon();
    function_.node().host.await_reset(function_.pci().id);
  }
  Victim(const Victim&) = delete;
  Victim& operator=(const Victim&) = delete;

  bool advance() override {
    Bench& bench = function_.bench();
    if (moment_ns_ == 0) {
      moment_ns_ = bench.now_ns() + 1 + below(bench, 20 * kMicrosecond);
      for (unsigned i = 0; i < 8; i++) load(static_cast<hca_wqe_op>(below(bench, kTransferOps)));
    }
    if (!is_reset_ && bench.now_ns() >= moment_ns_) {
      is_reset_ = true;
      function_.node().host.start_reset(function_.pci().id, [] {});
    }
    return is_reset_;
  }

 private:
  static constexpr size_t kBytes = 20000;

  void load(hca_wqe_op op) {
    link_.a.receive(local_.all());
    link_.b.receive(remote_.all());
    link_.a.post(op, {local_.part(0, below(function_.bench(), kBytes))}, remote_.all());
    link_.b.post(op, {remote_.part(0, below(function_.bench(), kBytes))}, local_.all());
  }

  Function function_;
  Connection link_;
  Buffer local_, remote_;
  uint64_t moment_ns_ = 0;
  bool is_reset_ = false;
};

// The actors of one round, and what they use.
struct Round {
  template <typename Kind, typename... Arguments>
  Kind& add(Arguments&&... arguments) {
    auto actor = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
    Kind& added = *actor;
    actors.push_back(actor.get());
    owned.push_front(std::move(actor));
    return added;
  }

  std::deque<Connection> links;
  std::deque<Srq> queues;
  std::list<std::unique_ptr<Actor>> owned;
  std::vector<Actor*> actors;
};

// Each seed is a test of its own, and SEED moves them all.
class Soak : public testing::TestWithParam<unsigned> {
 protected:
  Soak() {
    for (unsigned node = 0; node < bench.options().nodes; node++) {
      for (unsigned number = 0; number < kVictim; number++)
        functions.emplace_back(bench, node, number);
      if (node % 2 != 0) continue;
      for (const std::string rule :
           {"drop", "duplicate", "reorder,by=2", "delay,ns=20000", "corrupt", "bad-fcs"}) {
        bench.fabric(bench.options().link(node)).faults().add(rule + ",chance=0.005");
      }
    }
  }

  static BenchOptions options() {
    BenchOptions options = TwoNodes::usual();
    options.seed += 1000ULL * GetParam();
    options.vfs = kVictim;
    if (profile_size("DataVls") != 0) {
      options.nodes = 4;
      options.links = {LinkType::kRoce, LinkType::kRoce, LinkType::kInfiniband,
                       LinkType::kInfiniband};
    }
    if (profile_size("HasCongestionControl") != 0) {
      options.set("switch.ecn", "1")
          .set("switch.ecn_least_bytes", "0")
          .set("switch.ecn_most_bytes", "20000");
      options.set("switch.pfc", "1").set("switch.pfc_bytes", "8000");
    }
    return options;
  }

  Function& any_function(unsigned node) {
    return functions[kVictim * node + below(bench, kVictim)];
  }

  void connect(Round& round, Function& first, Function& second) {
    QpOptions options = roomy(kLeastMtu << below(bench, 5));
    options.read_depth = options.responder_depth = 1 << below(bench, 5);
    options.sl = first.info().infiniband != 0 ? below(bench, 16) : 0;
    if (below(bench, 3) == 0) options.send_psn = kPsnMask - below(bench, 100);
    Connection& link = round.links.emplace_back(first, second, options);
    const size_t bytes = 8192 + 8 * options.mtu;
    round.add<Workload>(first, link.a, second, link.b, bytes).add_random(requests, options.mtu);
    round.add<Workload>(second, link.b, first, link.a, bytes).add_random(requests, options.mtu);
  }

  // For two nodes of one fabric.
  void populate(Round& round, unsigned here, unsigned there) {
    for (unsigned i = 0; i < connections; i++)
      connect(round, any_function(here), any_function(there));
    connect(round, any_function(here), any_function(here));
    for (const hca_service service : {HCA_SERVICE_UC, HCA_SERVICE_UD, HCA_SERVICE_RAW}) {
      Function &from = any_function(there), &to = any_function(here);
      if (service == HCA_SERVICE_RAW &&
          (to.info().raw_frame_bytes == 0 || to.info().infiniband != 0))
        continue;
      round.add<Sprayer>(from, to, service, received[service]);
    }
    if (profile_size("NumSrqs") != 0) {
      Function& server = any_function(there);
      round.add<SharedQueueActor>(any_function(here), server, round.queues.emplace_back(server),
                                  roomy(kLeastMtu),
                                  SharedQueueActor::Shape{2, requests / 2, 2, 16});
    }
    if (profile_size("HasFastKeys") != 0) {
      round.add<FastKeyActor>(any_function(here), any_function(there), roomy(kLeastMtu),
                              requests / 4);
    }
    if (profile_size("HasSharing") != 0) {
      change_share(functions[kVictim * here], below(bench, kVictim + 1), [&](hca_share& share) {
        share.weight = 1 + below(bench, 8);
        share.megabits = below(bench, 2) * (2000 + below(bench, 50000));
      });
    }
    round.add<Victim>(bench, here, any_function(there));
  }

  Bench bench{options()};
  std::deque<Function> functions;
  const bool is_long = GetParam() != 0;
  const unsigned rounds = is_long ? 10 : 1, connections = is_long ? 3 : 1;
  const size_t requests = is_long ? 300 : 30;
  std::map<hca_service, size_t> received;
};
INSTANTIATE_TEST_SUITE_P(Random, Soak, testing::Range(0U, 1U));
INSTANTIATE_TEST_SUITE_P(LongRandom, Soak, testing::Range(1U, 4U));

TEST_P(Soak, NoByteIsWrongAndNoCompletionLost) {
  for (unsigned number = 0; number < rounds && !HasFailure(); number++) {
    SCOPED_TRACE(number);
    Round round;
    for (unsigned node = 0; node < bench.options().nodes; node += 2) {
      const unsigned side = below(bench, 2);
      populate(round, node + side, node + 1 - side);
    }
    run_all(bench, round.actors);
  }

  for (const auto& [service, count] : received) EXPECT_GT(count, 0U) << service;
  for (unsigned number = 0; number < bench.options().nodes; number++) {
    Node& node = bench.node(number);
    for (const auto& fault : node.memory.faults()) {
      EXPECT_EQ(fault.requester, node.function(kVictim).id) << fault.text();
    }
    const auto counters = functions[kVictim * number].counters();
    EXPECT_GT(counters.at("sequence_retries") + counters.at("timeout_retries"), 0U);
    std::cout << node.name();
    for (const char* name : {"tx_packets", "rx_overflows", "tx_cnps", "rx_pauses"}) {
      std::cout << ", " << name << ' ' << counters.at(name);
    }
    std::cout << '\n';
  }
}

}  // namespace
}  // namespace tb

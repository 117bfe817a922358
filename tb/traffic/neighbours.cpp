#include "tb/traffic/neighbours.h"

#include <linux/pci_regs.h>

#include <algorithm>
#include <cstring>

#include "tb/traffic/traffic.h"

namespace tb {
namespace {

constexpr unsigned kVictim = 1, kNeighbour = 2;

// The neighbour, with its peer on the other node.
struct Scene {
  Bench& bench;
  Traffic& traffic;
  Function& self;
  Function& peer;
};

// One round of what it does in a loop. Flows need none.
using Round = std::function<void()>;

Round flows(const Scene& scene, const FlowShape& shape) {
  scene.traffic.add(scene.self, scene.peer, shape);
  return {};
}

// Each round fails a full queue and connects it again. A wrong key is by turns local and remote.
Round failures(const Scene& scene, const std::function<hca_sge(Buffer&, Qp&, Buffer&)>& spoil) {
  auto from = std::make_shared<Buffer>(scene.self, HCA_PAGE_BYTES);
  auto to = std::make_shared<Buffer>(scene.peer, HCA_PAGE_BYTES);
  auto link = std::make_shared<Connection>(scene.self, scene.peer);
  const hca_sge local = spoil(*from, link->a, *to);
  return [from, to, link, local, remote_next = false]() mutable {
    hca_sge remote = to->all();
    const bool spoils_remote = local.key != from->key() && std::exchange(remote_next, !remote_next);
    if (spoils_remote) remote.key = ~remote.key;
    const uint32_t depth = link->a.options().caps.send_depth;
    for (uint32_t i = 0; i < depth; i++) link->a.write(spoils_remote ? from->all() : local, remote);
    if (link->a.send_cq().wait(depth).front().status == HCA_CQE_STATUS_OK) {
      throw std::runtime_error("a bad request succeeded");
    }
    link->reconnect();
  };
}

Round unmapped_dma(const Scene& scene) {
  return failures(scene, [&](Buffer& from, Qp& qp, Buffer& to) {
    HostMemory& memory = scene.self.node().memory;
    uint64_t page = 0;
    memory.on_access = [&](const HostMemory::Access& read) {
      if (!read.write && read.size >= 8 && std::memcmp(read.data, from.data(), 8) == 0) {
        page = read.address;
      }
      return true;
    };
    qp.write(from.all(), to.all());
    qp.send_cq().wait_ok();
    memory.on_access = {};
    memory.unmap(scene.self.pci().id, page);
    return from.all();
  });
}

Round config_polling(const Scene& scene) {
  if (scene.bench.on_axi()) {
    const uint64_t page = scene.self.pci().bars[0].address;
    return
        [scene, page] { scene.self.node().host.read_dword(page + HCA_FUNCTION_FIRMWARE_OFFSET); };
  }
  PciBus& bus = scene.self.node().pcie().bus;
  const PciId id = scene.self.pci().id;
  const unsigned by_firmware =
      find_extended_capability(bus, id, PCI_EXT_CAP_ID_ERR) + PCI_ERR_UNCOR_STATUS;
  return [&bus, id, by_firmware] { bus.config_read(id, by_firmware, 4); };
}

// Each reset comes with traffic under way, and objects for firmware to free. The next round does
// not wait the 100 ms that Linux would.
Round resets(const Scene& scene) {
  scene.self.abandon();
  return [scene] {
    Function self(scene.bench, 0, kNeighbour);
    Connection link(self, scene.peer);
    const Buffer from(self, 65536), to(scene.peer, 65536);
    for (int i = 0; i < 4; i++) link.a.write(from.all(), to.all());
    scene.bench.run_for(3 * kMicrosecond);
    self.abandon();
    self.node().host.start_reset(self.pci().id, [] {});
    self.node().host.await_reset(self.pci().id);
  };
}

Round exhausted_quota(const Scene& scene) {
  constexpr uint32_t kQuota = 4;
  Function pf(scene.bench, 0);
  change_share(pf, kNeighbour, [](hca_share& share) { share.cqs = kQuota; });
  auto held = std::make_shared<std::deque<Cq>>();
  while (held->size() < kQuota) held->emplace_back(scene.self);
  return [scene, held] {
    hca_cq* cq = nullptr;
    if (hca_create_cq(scene.self.get(), 64, nullptr, nullptr, &cq) != HCA_STATUS_EXHAUSTED) {
      throw std::runtime_error("the quota did not refuse a CQ");
    }
  };
}

FlowShape endless_rnr() {
  FlowShape shape = {HCA_WQE_OP_SEND, 65536, /*qps=*/8, /*depth=*/4};
  shape.has_receives = false;
  return shape;
}

FlowShape tlb_thrashing() {
  FlowShape shape = {HCA_WQE_OP_WRITE, 64, /*qps=*/4, /*depth=*/256};
  shape.region_bytes = 128 << 20;  // Four times what the TLB of `card` holds.
  return shape;
}

hca_sge wrong_key(Buffer& from, Qp&, Buffer&) {
  return {from.address(), HCA_PAGE_BYTES, ~from.key()};
}

using S = const Scene&;
const std::vector<std::pair<std::string, Round (*)(S)>> kNeighbours = {
    {"none", [](S) { return Round{}; }},
    {"bulk_writes",
     [](S s) {
       return flows(s, {HCA_WQE_OP_WRITE, 65536, 8, 4});
     }},
    {"bulk_reads",
     [](S s) {
       return flows(s, {HCA_WQE_OP_READ, 65536, 4, 8});
     }},
    {"being_read",
     [](S s) {
       return flows({s.bench, s.traffic, s.peer, s.self}, {HCA_WQE_OP_READ, 65536, 4, 8});
     }},
    {"tiny_messages",
     [](S s) {
       return flows(s, {HCA_WQE_OP_WRITE, 8, 8, 256});
     }},
    {"endless_rnr", [](S s) { return flows(s, endless_rnr()); }},
    {"bad_keys", [](S s) { return failures(s, wrong_key); }},
    {"tlb_thrashing", [](S s) { return flows(s, tlb_thrashing()); }},
    {"unmapped_dma", unmapped_dma},
    {"registration", [](S s) { return Round([s] { const Buffer buffer(s.self, 1 << 16); }); }},
    {"config_polling", config_polling},
    {"resets", resets},
    {"exhausted_quota", exhausted_quota},
};

}  // namespace

std::vector<std::string> neighbour_names() {
  std::vector<std::string> names(kNeighbours.size());
  std::transform(kNeighbours.begin(), kNeighbours.end(), names.begin(),
                 [](const auto& neighbour) { return neighbour.first; });
  return names;
}

VictimResult suffer(BenchOptions options, const std::string& neighbour, const VictimRun& run) {
  const auto found = std::find_if(kNeighbours.begin(), kNeighbours.end(),
                                  [&](const auto& each) { return each.first == neighbour; });
  if (found == kNeighbours.end()) throw std::invalid_argument("no neighbour is " + neighbour);
  options.vfs = 2;
  VictimResult result{};
  Bench bench(options);
  Function victim(bench, 0, kVictim), victims_peer(bench, 1, kVictim);
  Function self(bench, 0, kNeighbour), peer(bench, 1, kNeighbour);
  bench.fabric().observe([&, mac = self.info().mac](unsigned, const Frame& frame, uint64_t) {
    if (read_big_endian(&frame[6], 6) == mac) result.misdeeds++;
  });

  Traffic traffic(bench);
  Flow& bulk = traffic.add(victim, victims_peer, {HCA_WQE_OP_WRITE, 4096, 1, 64});
  FlowShape one_at_a_time = {HCA_WQE_OP_WRITE, 64, 1, 1, /*gap_ns=*/500};
  one_at_a_time.start_ns = UINT64_MAX;
  Flow& probe = traffic.add(victim, victims_peer, one_at_a_time);
  const Round round = found->second({bench, traffic, self, peer});
  const auto misbehave_until = [&](const std::function<bool()>& done) {
    if (!round) return bench.run_until("the victim's messages", done, 5 * kMillisecond);
    for (; !done(); result.misdeeds++) round();
  };

  traffic.start(30 * kMicrosecond);
  const uint64_t start_ns = bench.now_ns();
  misbehave_until([&] { return bench.now_ns() >= start_ns + run.bulk_ns; });
  const uint64_t ns = bench.now_ns() - start_ns;
  result.gigabits = bulk.take_tally().gigabits(ns);
  result.competes = !round && neighbour != "none" && neighbour != "bulk_reads";

  bulk.stop();
  bench.run_until("the victim's WRITEs to drain", [&] { return bulk.drained(); });
  probe.start_now();
  misbehave_until([&] { return probe.messages() >= 2; });  // Which fill the caches.
  probe.take_tally();
  misbehave_until([&] { return probe.messages() >= run.short_messages; });
  const FlowTally tally = probe.take_tally();
  result.median_ns = tally.latency_ns(50);
  result.p99_ns = tally.latency_ns(99);
  traffic.finish();
  for (Function* each : {&victim, &victims_peer, &self, &peer}) each->abandon();  // To save time.
  return result;
}

}  // namespace tb

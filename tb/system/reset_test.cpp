// Resets of whole functions under load: nothing of the old owner is left, and neighbours lose
// nothing.
#include <linux/pci_regs.h>

#include <climits>
#include <iostream>

#include "tb/system/two_nodes.h"
#include "tb/system/workload.h"

namespace tb {
namespace {

bool holds_nothing(Function& function) {
  hca_qp_report qp{};
  hca_cq_report cq{};
  do {
    function.call("list QPs", [&] { return hca_list_qps(function.get(), qp.next, &qp); });
  } while (qp.next != 0 && qp.handle == 0);
  do {
    function.call("list CQs", [&] { return hca_list_cqs(function.get(), cq.next, &cq); });
  } while (cq.next != 0 && cq.handle == 0);
  return qp.handle == 0 && cq.handle == 0 && hca_doorbell_page(function.get()) == 0;
}

// A function that is still in reset asks for a retry.
RootComplex::Reply read_command_once(Node& node, PciId function) {
  return node.pcie().bus.await([&](RootComplex::Done done) {
    node.pcie().host.config_read(function, PCI_COMMAND, std::move(done));
  });
}

// A function with traffic of every kind to and from `peer`, and interrupts.
struct Tenant {
  Tenant(Bench& bench, unsigned number, Function& peer)
      : function(bench, 0, number),
        eq(function),
        cq(function, 128, &eq),
        link(function, peer, options(&cq), options(nullptr)),
        local(function, 40000),
        remote(peer, 40000) {}

  static QpOptions options(Cq* cq) {
    QpOptions options = impatient();
    options.mtu = 1024;
    options.retry_count = 1;
    options.send_cq = options.recv_cq = cq;
    return options;
  }

  void load() {
    hca_arm_eq(eq.get());
    hca_arm_cq(cq.get(), false);
    for (unsigned i = 0; i < 10; i++) {
      const auto op = static_cast<hca_wqe_op>(function.bench().random()() % kTransferOps);
      const size_t length = function.bench().random()() % (i % 2 != 0 ? 200 : local.size());
      link.a.receive(local.all());
      link.b.receive(remote.all());
      link.a.post(op, {local.part(0, length)}, remote.all());
      link.b.post(op, {remote.part(0, length)}, local.all());
    }
  }

  Function function;
  Eq eq;
  Cq cq;
  Connection link;
  Buffer local, remote;
};

class Resets : public TwoNodes {
 protected:
  explicit Resets(const BenchOptions& options = usual()) : TwoNodes(options) {
    host_faults_expected = true;
  }

  // The next owner of a function cannot use the last one's key, locally or from the wire.
  void expect_clean(unsigned number, const hca_sge& old_memory) {
    Function next(bench, 0, number);
    EXPECT_TRUE(holds_nothing(next));
    Connection link(next, b, roomy(512));
    Workload workload(next, link.a, b, link.b, 1 << 14);
    workload.add_random(6, 512);
    workload.run();
    const Buffer probe(b, 8);
    link.b.read(probe.all(), old_memory);
    EXPECT_EQ(link.b.send_cq().wait().status, HCA_CQE_STATUS_REMOTE_ACCESS);
  }

  void reset_a_vf_at_random_moments(unsigned rounds) {
    NEEDS_VFS();
    constexpr unsigned kVictim = 2;
    Node& node = bench.node(0);
    const PciFunction& pci = node.function(kVictim);
    Connection neighbours(a, b, roomy(1024));
    Workload neighbour(a, neighbours.a, b, neighbours.b, 1 << 16);

    for (unsigned round = 0; round < rounds; round++) {
      SCOPED_TRACE(round);
      Tenant tenant(bench, kVictim, b);
      const hca_sge old_memory = tenant.local.part(0, 8);

      // The reset comes while the neighbour's traffic, the tenant's and perhaps a command run.
      bool reset = false;
      unsigned late_requests = 0;
      const uint64_t moment = bench.now_ns() + bench.random()() % (12 * kMicrosecond);
      bool due = true;
      node.memory.on_access = [&](const HostMemory::Access& access) {
        if (reset && access.requester == pci.id) late_requests++;
        if (bench.now_ns() >= moment && std::exchange(due, false)) {
          node.host.start_reset(pci.id, [&] { reset = !bench.on_axi(); });  // PCIe stops at once.
        }
        return true;
      };
      tenant.load();
      neighbour.add_random(40, 1024);
      neighbour.post();
      if (round % 2 != 0) {
        hca_pd* pd = nullptr;
        hca_create_pd(tenant.function.get(), &pd);  // It may fail in any way, but must return.
      }
      neighbour.run();
      ASSERT_TRUE(reset || due || bench.on_axi());
      if (std::exchange(due, false)) node.host.start_reset(pci.id, [] {});
      node.host.await_reset(pci.id);

      // Even with bus mastering back on, the old queues and keys move nothing.
      reset = true;
      tenant.load();
      bench.run_for(kMillisecond);
      node.memory.on_access = {};
      EXPECT_EQ(late_requests, 0u);
      tenant.function.abandon();
      expect_clean(kVictim, old_memory);
    }
    EXPECT_EQ(neighbours.a.query().state, HCA_QP_STATE_RTS);
  }

  // `reset` takes away every function of node 0, and brings them back.
  void reset_the_adapter_under_load(const std::function<void(Node&)>& reset) {
    Tenant pf(bench, 0, b), vf(bench, vf_or_pf(2), b);
    pf.load();
    vf.load();
    bench.run_for(2 * kMicrosecond);
    reset(bench.node(0));
    for (Function* function : {&a, &pf.function, &vf.function}) function->abandon();
    expect_clean(0, pf.local.part(0, 8));
    expect_clean(vf_or_pf(2), vf.local.part(0, 8));
  }
};
using LongResets = Resets;

TEST_F(Resets, AVfCanBeResetAtAnyMoment) { reset_a_vf_at_random_moments(6); }
TEST_F(LongResets, AVfCanBeResetAtAnyMoment) { reset_a_vf_at_random_moments(200); }

TEST_F(Resets, AResetOfThePfTakesItsVfsWithIt) {
  reset_the_adapter_under_load([](Node& node) { node.reset(0); });
}

// A hot reset loses reads in flight, and the adapter may be busy until they time out.
class HotReset : public Resets {
 protected:
  static constexpr uint64_t kPcieAllowsNs = 100 * kMillisecond;

  static BenchOptions patient() {
    BenchOptions options = usual();
    options.patience_cycles = kPcieAllowsNs / options.cycle_ns;
    return options;
  }
  HotReset() : Resets(patient()) {}
};

TEST_F(HotReset, LeavesANewAdapterWithin100Ms) {
  NEEDS_PCIE();
  reset_the_adapter_under_load([&](Node& node) {
    node.pcie().host.hot_reset();
    bench.run_for(kPcieAllowsNs);
    ASSERT_EQ(read_command_once(node, node.pci.pf.id).status, CompletionStatus::kSuccess);
    node.pci = enumerate(node.pcie().bus, node.pcie().host.config());
    enable_vfs(node.pcie().bus, node.pci, 2);
  });
}

TEST_F(Resets, DisablingVfsFreesWhatTheyHeldAndSparesThePf) {
  NEEDS_PCIE();
  Function pf(bench, 0);
  Connection link(pf, b, roomy(1024));
  Workload workload(pf, link.a, b, link.b);
  Tenant vf(bench, 2, b);
  vf.load();
  workload.add_random(20, 1024);
  workload.post();
  bench.run_for(2 * kMicrosecond);

  Node& node = bench.node(0);
  disable_vfs(node.pcie().bus, node.pci);
  for (Function* function : {&a, &vf.function}) function->abandon();
  workload.run();
  enable_vfs(node.pcie().bus, node.pci, 2);
  expect_clean(2, vf.local.part(0, 8));
}

// One QP that talks to itself is the least that moves data through a function's own addresses.
struct Minimal {
  Minimal(Bench& bench, unsigned number)
      : function(bench, 0, number),
        cq(function, 1),
        qp(function, options(&cq)),
        buffer(function, 128) {
    qp.connect(qp.address());
  }

  static QpOptions options(Cq* cq) {
    QpOptions options;
    options.caps = {1, 1, 1, 1, 0};
    options.responder_depth = 0;
    options.send_cq = options.recv_cq = cq;
    return options;
  }

  Function function;
  Cq cq;
  Qp qp;
  Buffer buffer;
};

// On InfiniBand, the subnet cannot know them all.
unsigned usable_vfs() {
  const bool infiniband = BenchOptions::default_link == LinkType::kInfiniband;
  return std::min(profile_size("NumVfs"), infiniband ? HCA_PORT_GUIDS - 1 : UINT_MAX);
}

void use_vfs_and_reset_them_at_once(unsigned stride) {
  NEEDS_VFS();
  BenchOptions options;
  options.nodes = 1;
  options.vfs = usable_vfs();
  options.patience_cycles = 100 * kMillisecond / options.cycle_ns;  // Resets write nothing.
  Bench bench(options);
  Node& node = bench.node(0);
  std::deque<Minimal> vfs;
  for (unsigned number = 1; number <= usable_vfs(); number += stride)
    vfs.emplace_back(bench, number);
  for (Minimal& vf : vfs) vf.qp.write(vf.buffer.part(0, 64), vf.buffer.part(64, 64));
  for (Minimal& vf : vfs) {
    vf.cq.wait_ok();
    EXPECT_EQ(vf.buffer.bytes(0, 64), vf.buffer.bytes(64, 64)) << vf.function.name();
    vf.function.abandon();
  }

  const uint64_t start_ns = bench.now_ns();
  for (const Minimal& vf : vfs) node.host.start_reset(vf.function.pci().id, [] {});
  bench.run_until_quiet();
  const uint64_t took_ns = bench.now_ns() - start_ns;
  std::cout << vfs.size() << " VFs were reset in " << took_ns / kMicrosecond << " us\n";
  EXPECT_LE(took_ns, 100 * kMillisecond);
  for (const Minimal& vf : vfs) {
    if (bench.on_axi()) break;
    const RootComplex::Reply command = read_command_once(node, vf.function.pci().id);
    ASSERT_EQ(command.status, CompletionStatus::kSuccess) << vf.function.name();
    EXPECT_EQ(command.dword() & PCI_COMMAND_MASTER, 0u);
  }
  node.host.await_reset(node.function(usable_vfs()).id);
  Function last(bench, 0, usable_vfs());
  EXPECT_TRUE(holds_nothing(last));
}

TEST(ManyVfs, TheFirstAndTheLastMoveTrafficAndReset) {
  use_vfs_and_reset_them_at_once(usable_vfs() - 1);
}
TEST(LongManyVfs, AllMoveTrafficAndResetAtOnceWithin100Ms) { use_vfs_and_reset_them_at_once(1); }

}  // namespace
}  // namespace tb

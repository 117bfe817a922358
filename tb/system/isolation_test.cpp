// Whatever a VF puts in its mailbox, doorbells, WQEs or page tables, the adapter does nothing in
// the name of another VF: no DMA, no interrupt and no packet. That one's objects work on.
#include "tb/system/two_nodes.h"

extern "C" {
#include "sw/driver/hca_internal.h"
}

namespace tb {
namespace {

template <typename Object>
const hca_object& object_of(const Object* object) {
  return *reinterpret_cast<const hca_object*>(object);
}

// `b` is the victim, with its peer `a`.
class Isolation : public TwoNodes {
 protected:
  void SetUp() override {
    // The victim's page is now in the TLBs, and all its queues are ready to act.
    link.a.write(from.part(0, 64), secret.part(0, 64));
    link.b.write(secret.part(0, 64), from.part(0, 64));
    link.a.send_cq().wait_ok();
    cq.wait_ok();
    link.b.receive(secret.part(64, 64));
    bench.run_until_quiet();
    before = secret.bytes();
    wire.clear();
    bench.node(1).memory.on_access = [this](const HostMemory::Access& access) {
      EXPECT_FALSE(access.requester == b.pci().id) << "DMA as the victim, at " << access.address;
      return true;
    };
  }

  void TearDown() override {
    bench.run_until_quiet();
    bench.node(1).memory.on_access = {};
    EXPECT_EQ(secret.bytes(), before);
    EXPECT_EQ(bench.node(1).interrupts(b.number(), 0), 0U);
    EXPECT_FALSE(cq.poll());
    for (const Seen& packet : sent_by(1)) EXPECT_NE(packet.source_ip, b.info().ip);

    link.a.send(from.part(64, 64));
    cq.wait_ok();
    link.b.read(secret.all(), from.all());
    cq.wait_ok();
    EXPECT_EQ(secret.bytes(), from.bytes());
    EXPECT_EQ(bench.node(1).interrupts(b.number(), 0), 0U) << "its CQ was armed";
    for (const auto& fault : bench.node(1).memory.faults()) {
      EXPECT_TRUE(fault.requester == attacker.pci().id) << fault.text();
    }
  }

  template <typename Args = uint32_t>
  hca_status command(hca_command_op op, uint32_t handle, const Args& args = {},
                     uint32_t* reply = nullptr) {
    const struct hca_call call = {op, handle, &args, sizeof args, reply, sizeof *reply, 0};
    return hca_call(attacker.get(), &call);
  }

  [[nodiscard]] std::vector<hca_object> victims_objects() const {
    std::vector<hca_object> all = {object_of(b.pd()), object_of(cq.get()), object_of(eq.get()),
                                   object_of(link.b.get()), object_of(address.get())};
    if (srq) all.push_back(object_of(srq->get()));
    all.emplace_back().handle = secret.key();
    return all;
  }

  QpOptions victims_options() {
    QpOptions options;
    options.send_cq = options.recv_cq = &cq;
    if (b.info().max_srqs != 0) options.srq = &srq.emplace(b);
    return options;
  }

  // The bus address of the victim's page.
  [[nodiscard]] uint64_t secret_page() const {
    const uint32_t index = static_cast<uint16_t>(secret.key() >> HCA_KEY_INDEX_SHIFT);
    return static_cast<const hca_mr*>(hca_object_find(b.get(), HCA_OBJECT_MR, index))->table.root;
  }

  Function attacker{bench, 1, 2};
  Buffer from{a, HCA_PAGE_BYTES}, secret{b, HCA_PAGE_BYTES}, loot{attacker, HCA_PAGE_BYTES};
  Eq eq{b};
  Cq cq{b, 128, &eq};
  std::optional<Srq> srq;
  AddressHandle address{b, hca_ipv4_route(b.info().ip)};
  Connection link{a, b, {}, victims_options()};
  std::vector<uint8_t> before;
};

TEST_F(Isolation, NoCommandReachesAnothersObjectOrSettings) {
  hca_qp_attributes fail{};
  fail.change = HCA_QP_CHANGE_STATE_MASK;
  fail.state = HCA_QP_STATE_ERROR;
  const hca_object& own_pd = object_of(attacker.pd());
  for (const hca_object& object : victims_objects()) {
    for (const hca_command_op op :
         {HCA_COMMAND_OP_DESTROY_PD, HCA_COMMAND_OP_DESTROY_MR, HCA_COMMAND_OP_DESTROY_CQ,
          HCA_COMMAND_OP_DESTROY_QP, HCA_COMMAND_OP_DESTROY_SRQ, HCA_COMMAND_OP_DESTROY_ADDRESS,
          HCA_COMMAND_OP_MODIFY_QP, HCA_COMMAND_OP_QUERY_QP, HCA_COMMAND_OP_MODERATE_CQ}) {
      if (object.handle == own_pd.handle) continue;
      const hca_status status = command(op, object.handle, fail);
      EXPECT_TRUE(status == HCA_STATUS_BAD_HANDLE || status == HCA_STATUS_NOT_OFFERED)
          << op << ": " << hca_status_text(status);
    }
  }

  // Nor may a new object of its own lean on one.
  const Cq own_cq(attacker);
  const auto refused = [&](hca_qp_config config, hca_pd* pd) {
    hca_qp* qp = nullptr;
    config.caps = QpOptions().caps;
    return hca_create_qp(pd, &config, &qp) == HCA_STATUS_BAD_HANDLE;
  };
  hca_pd stolen_pd = *b.pd();
  hca_cq stolen_cq = *cq.get();
  hca_eq stolen_eq = *eq.get();
  stolen_pd.object.device = stolen_cq.object.device = stolen_eq.cq.object.device = attacker.get();
  hca_qp_config config{};
  config.send_cq = config.recv_cq = own_cq.get();
  EXPECT_TRUE(refused(config, &stolen_pd));
  config.recv_cq = &stolen_cq;
  EXPECT_TRUE(refused(config, attacker.pd()));
  hca_cq* new_cq = nullptr;
  EXPECT_EQ(hca_create_cq(attacker.get(), 128, &stolen_eq, nullptr, &new_cq),
            HCA_STATUS_BAD_HANDLE);

  for (const hca_command_op op : {HCA_COMMAND_OP_QUERY_NETWORK, HCA_COMMAND_OP_SET_NETWORK,
                                  HCA_COMMAND_OP_QUERY_SHARE, HCA_COMMAND_OP_SET_SHARE}) {
    const hca_status status = command(op, b.number());
    EXPECT_TRUE(status == HCA_STATUS_PF_ONLY || status == HCA_STATUS_NOT_OFFERED ||
                status == HCA_STATUS_WRONG_LINK)
        << op << ": " << hca_status_text(status);
  }

  // A mailbox in the victim's memory.
  uint64_t page = secret_page();
  const hca_buffer mailbox = {loot.data(), &page, 1};
  const struct hca_call query = {HCA_COMMAND_OP_QUERY_DEVICE, 0, nullptr, 0, nullptr, 0, 0};
  EXPECT_NE(hca_mailbox_call(&attacker.platform(), &mailbox, 0, &query), HCA_STATUS_OK);
}

TEST_F(Isolation, NoDoorbellReachesAnothersQueue) {
  const hca_platform& platform = attacker.platform();
  hca_send_wqe wqe[2] = {};
  wqe[0].op = HCA_WQE_OP_SEND;
  wqe[0].blocks = wqe[0].signalled = 1;
  uint64_t rung = 0;
  for (const hca_object& object : victims_objects()) {
    for (uint32_t kind = 0; kind < HCA_DOORBELL_KIND_COUNT; kind++) {
      for (const uint32_t value : {0, 2, 0x7000}) {
        if (kind == HCA_DOORBELL_KIND_SEND_PUSHED) {
          platform.push(platform.context, hca_doorbell_page(b.get()), HCA_PUSH_OFFSET, wqe,
                        sizeof wqe);
        }
        platform.write_doorbell(platform.context, hca_doorbell_page(b.get()),
                                kind * HCA_DOORBELL_STRIDE, object.index << 16 | value);
        rung++;
      }
    }
  }
  bench.run_until_quiet();
  EXPECT_EQ(attacker.counter("bad_doorbells"), rung);
}

TEST_F(Isolation, NoWqeReachesAnothersMemoryKeyOrQp) {
  const std::vector<uint8_t> nothing_stolen = loot.bytes();
  Connection own(attacker, attacker);
  const auto fails = [&] {
    const bool failed = own.a.send_cq().wait().status != HCA_CQE_STATUS_OK;
    own.reconnect();
    return failed;
  };
  for (const hca_wqe_op op : {HCA_WQE_OP_WRITE, HCA_WQE_OP_READ}) {
    own.a.post(op, {secret.all()}, loot.all());
    EXPECT_TRUE(fails());
    own.a.post(op, {loot.all()}, secret.all());
    EXPECT_TRUE(fails());
  }
  own.b.receive(secret.all());
  own.a.send(loot.all());
  EXPECT_TRUE(fails());
  if (b.info().has_fast_keys) {
    own.a.invalidate(secret.key());
    EXPECT_TRUE(fails());
  }

  // With the right QP number, PSN and key, but not from the victim's peer.
  QpOptions options = impatient();
  options.retry_count = 0;
  options.send_psn = link.a.query().send_psn;
  Qp intruder(attacker, options);
  intruder.connect(link.b.address());
  intruder.write(loot.all(), secret.all());
  EXPECT_EQ(intruder.send_cq().wait().status, HCA_CQE_STATUS_RETRY_EXCEEDED);
  EXPECT_EQ(loot.bytes(), nothing_stolen);
}

// DMA bears its function's number, so the host's IOMMU refuses it.
TEST_F(Isolation, NoPageTableReachesAnothersPage) {
  const std::vector<uint8_t> nothing_stolen = loot.bytes();
  Connection own(attacker, attacker);
  // As the page itself, and as the table of two pages.
  for (const uint64_t pages : {1, 2}) {
    hca_mr_args args{};
    args.base = secret.address();
    args.length = pages * HCA_PAGE_BYTES;
    args.root = secret_page();
    args.access = kFullAccess;
    hca_sge forged = secret.all();
    ASSERT_EQ(command(HCA_COMMAND_OP_CREATE_MR, object_of(attacker.pd()).handle, args, &forged.key),
              HCA_STATUS_OK);
    for (const hca_wqe_op op : {HCA_WQE_OP_READ, HCA_WQE_OP_WRITE}) {
      const uint64_t faults = bench.node(1).memory.fault_count();
      own.a.post(op, {loot.all()}, forged);
      own.a.send_cq().wait();
      bench.run_until_quiet();
      EXPECT_GT(bench.node(1).memory.fault_count(), faults);
      own.reconnect();
    }
  }
  EXPECT_EQ(loot.bytes(), nothing_stolen);
}

}  // namespace
}  // namespace tb

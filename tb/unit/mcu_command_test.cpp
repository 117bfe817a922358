// What commands do to the datapath, what they refuse, and function reset.
#include <algorithm>

#include "mcu_bench.h"

extern "C" {
#include "firmware/runs.h"
}

namespace {

using Steps = std::vector<std::string>;

class Commands : public McuTest {
 protected:
  template <class Args = uint32_t>
  hca_status call(unsigned fn, unsigned page, unsigned op, uint32_t handle = 0, Args args = {}) {
    hca_command command{};
    command.op = op;
    command.page = page;
    command.handle = handle;
    bench.start_command(fn, command, &args, sizeof args);
    return bench.finish_command(fn);
  }

  template <class Args = uint32_t>
  uint32_t create(unsigned fn, unsigned op, uint32_t handle = 0, Args args = {}) {
    must(call(fn, 0, op, handle, args));
    return bench.created(fn);
  }

  // What the datapath was told during `action`. Its cycles go to the test's report.
  Steps steps_of(const char* name, const std::function<hca_status()>& action) {
    bench.steps.clear();
    const uint64_t start = bench.cycles();
    must(action());
    RecordProperty(name, bench.cycles() - start);
    return bench.steps;
  }

  static hca_status modify(hca_qp* qp, const hca_qp_attributes& a) { return hca_modify_qp(qp, &a); }

  static hca_qp_state state_of(hca_qp* qp) {
    hca_qp_attributes attributes;
    must(hca_query_qp(qp, &attributes));
    return hca_qp_state(attributes.state);
  }

  static hca_mr* create_mr(const Client& client) {
    static const char byte = 0;
    hca_mr* mr = nullptr;
    must(hca_create_mr(client.pd, &byte, 1, reinterpret_cast<uintptr_t>(&byte), 0, &mr));
    return mr;
  }

  static hca_cq_args cq_args(uint64_t root, unsigned log_size, unsigned notice = 0,
                             uint32_t target = 0) {
    hca_cq_args args{};
    args.root = root;
    args.log_size = log_size;
    args.notice = notice;
    args.target = target;
    return args;
  }
};

TEST_F(Commands, QueryGivesTheFunctionsAddressesAndTheProfilesLimits) {
  const Client client = open(PROFILE_NUM_VFS);
  const hca_device_info& info = *hca_query_device(client.device);
  EXPECT_EQ(info.ip, McuBench::kPfIp + PROFILE_NUM_VFS);
  EXPECT_EQ(info.mac, McuBench::kPfMac + PROFILE_NUM_VFS);
  EXPECT_EQ(info.guid, 0x000000fffe030000u + PROFILE_NUM_VFS);
  EXPECT_EQ(info.vectors, PROFILE_VF_VECTORS);
  EXPECT_EQ(info.max_qps, PROFILE_NUM_QPS);
  EXPECT_STREQ(reinterpret_cast<const char*>(&info.profile), PROFILE_NAME);

  std::array<uint8_t, HCA_GID_BYTES> gid{};
  must(hca_query_gid(open(1).device, HCA_GID_IPV4, gid.data()));
  EXPECT_EQ(gid, (decltype(gid){0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 198, 18, 32, 2}));
}

TEST_F(Commands, EachObjectReachesTheDatapathInASafeOrder) {
  Client client = open(1);
  hca_qp* qp = nullptr;
  hca_mr* mr = nullptr;
  const auto enter = [&](hca_qp_state state) {
    return [&, state] { return modify(qp, to_state(state)); };
  };

  EXPECT_EQ(steps_of("create_cq",
                     [&] { return hca_create_cq(client.device, 1, nullptr, nullptr, &client.cq); }),
            (Steps{"cq_page", "cq", "cq_start", "cq_owner"}));
  EXPECT_EQ(steps_of("create_mr", [&] { return mr = create_mr(client), HCA_STATUS_OK; }),
            Steps{"key"});
  EXPECT_EQ(steps_of("create_qp", [&] { return qp = create_qp(client), HCA_STATUS_OK; }),
            (Steps{"queue_page", "queue_page", "qp", "qp_init", "qp_owner"}));
  EXPECT_EQ(steps_of("init", enter(HCA_QP_STATE_INIT)), Steps{});
  EXPECT_EQ(steps_of("rtr", enter(HCA_QP_STATE_RTR)),
            (Steps{"qp", "qp_start_recv 111", "address", "path"}));
  EXPECT_EQ(steps_of("rts", enter(HCA_QP_STATE_RTS)), (Steps{"qp", "qp_start_send 222"}));
  EXPECT_EQ(steps_of("error", enter(HCA_QP_STATE_ERROR)), Steps{"qp_fail"});
  EXPECT_EQ(steps_of("reset", enter(HCA_QP_STATE_RESET)),
            (Steps{"qp_owner", "path", "qp_reset", "qp", "qp_init", "qp_owner"}));
  EXPECT_EQ(steps_of("destroy_qp", [&] { return hca_destroy_qp(qp); }),
            (Steps{"qp_owner", "path", "qp_reset"}));
  EXPECT_EQ(steps_of("destroy_mr", [&] { return hca_destroy_mr(mr); }), (Steps{"key", "drain"}));
  EXPECT_EQ(steps_of("destroy_cq", [&] { return hca_destroy_cq(client.cq); }),
            (Steps{"cq_owner", "cq_stop"}));
  EXPECT_EQ(bench.memory.fault_count(), 0u);
}

TEST_F(Commands, ConnectedQpHasItsAttributesInContextAndPath) {
  open(3);
  const Client client = open(3);
  advance(create_qp(client), HCA_QP_STATE_RTR);
  hca_qp* qp = create_qp(client, {100, 20, 3, 5, 0});
  advance(qp, HCA_QP_STATE_RTS);

  const auto c = bench.entry<hca_qp_context>(HCA_TABLE_ID_QP, index_of(qp));
  const auto p = bench.entry<hca_path_context>(HCA_TABLE_ID_PATH, index_of(qp));
  const auto a = bench.entry<hca_address_context>(HCA_TABLE_ID_ADDRESS, index_of(qp));
  const auto o = bench.entry<hca_queue_owner>(HCA_TABLE_ID_QP_OWNER, index_of(qp));
  using Values = std::vector<uint64_t>;
  EXPECT_EQ((Values{o.valid, o.owner, o.page}), (Values{1, 3, 1}));
  EXPECT_EQ(
      (Values{c.owner, c.pd, c.send_cq, c.recv_cq, c.sq_log_size, c.rq_log_size, c.rq_log_blocks}),
      (Values{3, 1, 1, 1, 8, 5, 1}));
  EXPECT_EQ(
      (Values{c.mtu, c.remote_write, c.remote_read, c.read_depth, c.read_base, c.read_log_records}),
      (Values{3, 0, 1, 9, 8, 3}));
  EXPECT_EQ((Values{c.ack_timeout, c.retry_count, c.rnr_retry, c.rnr_timer}),
            (Values{14, 6, 7, 12}));
  const uint64_t ecn_capable = PROFILE_HAS_CONGESTION_CONTROL != 0 ? 2 : 0;
  EXPECT_EQ((Values{p.local_qpn, p.peer, a.loopback, a.traffic_class, a.hop_limit, p.pkey}),
            (Values{hca_qp_number(qp), 0xabcdef, 1, 0x68 | ecn_capable, 64, 0xffff}));
  EXPECT_EQ((Values{a.local_ipv4, a.local_mac, a.remote_ipv4, a.remote_mac}),
            (Values{McuBench::kPfIp + 3, McuBench::kPfMac + 3, McuBench::kPfIp, McuBench::kPfMac}));
}

TEST_F(Commands, QpTakesOnlyTheTransitionsOfItsStateMachine) {
  constexpr const char* kAllowed[] = {"yy---", "yyy-y", "y--yy", "y---y", "y---y"};  // From, to.
  hca_qp* qp = create_qp(open(1));
  for (unsigned from = 0; from < HCA_QP_STATE_COUNT; from++) {
    for (unsigned to = 0; to < HCA_QP_STATE_COUNT; to++) {
      must(modify(qp, to_state(HCA_QP_STATE_RESET)));
      advance(qp, hca_qp_state(from));
      const bool allowed = kAllowed[from][to] == 'y';
      EXPECT_EQ(modify(qp, to_state(hca_qp_state(to))) == HCA_STATUS_OK, allowed) << from << to;
      EXPECT_EQ(state_of(qp), allowed ? to : from);
    }
  }
}

TEST_F(Commands, BadAttributesChangeNothing) {
  hca_qp* qp = create_qp(open(1));
  advance(qp, HCA_QP_STATE_INIT);
  const auto rtr_with = [&](const std::function<void(hca_qp_attributes&)>& edit) {
    hca_qp_attributes attributes = to_state(HCA_QP_STATE_RTR);
    edit(attributes);
    return modify(qp, attributes);
  };
  bench.steps.clear();

  EXPECT_EQ(rtr_with([](auto& a) { a.change &= ~HCA_QP_CHANGE_MTU_MASK; }), HCA_STATUS_BAD_MASK);
  EXPECT_EQ(rtr_with([](auto& a) { a.change |= HCA_QP_CHANGE_SEND_PSN_MASK; }),
            HCA_STATUS_BAD_MASK);
  EXPECT_EQ(rtr_with([](auto& a) { a.state = 200; }), HCA_STATUS_BAD_TRANSITION);
  EXPECT_EQ(rtr_with([](auto& a) { a.mtu = 5; }), HCA_STATUS_BAD_ATTRIBUTE);
  EXPECT_EQ(rtr_with([](auto& a) { a.remote_qpn = 1 << 24; }), HCA_STATUS_BAD_ATTRIBUTE);
  EXPECT_EQ(rtr_with([](auto& a) { a.responder_depth = 17; }), HCA_STATUS_BAD_ATTRIBUTE);
  EXPECT_EQ(rtr_with([](auto& a) { a.route = hca_ipv4_route(0xc613ffff); }), HCA_STATUS_NO_ROUTE);
  EXPECT_EQ(rtr_with([](auto& a) { a.route = hca_ipv4_route(0xc0000201); }), HCA_STATUS_NO_ROUTE);

  EXPECT_EQ(bench.steps, Steps{});
  EXPECT_EQ(rtr_with([](auto&) {}), HCA_STATUS_OK);

  hca_qp_attributes retries = to_state(HCA_QP_STATE_RTS), rnr_retries = retries;
  retries.retry_count = rnr_retries.rnr_retry = 8;
  EXPECT_EQ(modify(qp, retries), HCA_STATUS_BAD_ATTRIBUTE);
  EXPECT_EQ(modify(qp, rnr_retries), HCA_STATUS_BAD_ATTRIBUTE);
  EXPECT_EQ(state_of(qp), HCA_QP_STATE_RTR);
}

TEST_F(Commands, AQpGivesBackItsReadRecordsWhateverItsDepth) {
  hca_qp* qp = create_qp(open(1));
  for (const unsigned depth : {1, 2, 3, 16, 1}) {
    advance(qp, HCA_QP_STATE_INIT);
    hca_qp_attributes attributes = to_state(HCA_QP_STATE_RTR);
    attributes.responder_depth = depth;
    must(modify(qp, attributes));
    EXPECT_EQ(bench.entry<hca_qp_context>(HCA_TABLE_ID_QP, index_of(qp)).read_base, 0u) << depth;
    must(modify(qp, to_state(HCA_QP_STATE_RESET)));
  }
}

TEST_F(Commands, AShortReplyHoldsNothingOfAnotherFunctions) {
  must(call(2, 0, HCA_COMMAND_OP_QUERY_DEVICE));
  ASSERT_EQ(create(1, HCA_COMMAND_OP_OPEN_PAGE), 0u);
  EXPECT_EQ(bench.reply(1, sizeof(hca_device_info)), std::vector<uint8_t>(sizeof(hca_device_info)));
}

TEST_F(Commands, EveryPageOfARingMustBePresent) {
  constexpr unsigned kPages = 4, kLogCqes = 9;
  create(1, HCA_COMMAND_OP_OPEN_PAGE);
  std::array<hca_pte, HCA_PAGE_BYTES / sizeof(hca_pte)> table{};
  const uint64_t root = bench.memory.map(1, reinterpret_cast<uint8_t*>(table.data()));
  const hca_cq_args args = cq_args(root, kLogCqes);
  for (unsigned absent = 0; absent <= kPages; absent++) {
    for (unsigned page = 0; page < kPages; page++) table[page].present = page != absent;
    EXPECT_EQ(call(1, 0, HCA_COMMAND_OP_CREATE_CQ, 0, args),
              absent < kPages ? HCA_STATUS_BAD_PAGE_TABLE : HCA_STATUS_OK);
  }
}

TEST_F(Commands, QpThatTheDatapathFailedIsInError) {
  hca_qp* qp = create_qp(open(1));
  advance(qp, HCA_QP_STATE_RTR);
  bench.failed_qps.insert(index_of(qp));
  EXPECT_EQ(modify(qp, to_state(HCA_QP_STATE_RTS)), HCA_STATUS_BAD_TRANSITION);
  EXPECT_EQ(state_of(qp), HCA_QP_STATE_ERROR);
}

TEST_F(Commands, BadCommandsGetAStatusAndTheNextWorks) {
  create(1, HCA_COMMAND_OP_OPEN_PAGE);
  const uint32_t pd = create(1, HCA_COMMAND_OP_CREATE_PD);
  std::array<uint8_t, HCA_PAGE_BYTES> zeros{};
  const uint64_t page = bench.memory.map(1, zeros.data());
  const auto mr = [&](uint64_t base, uint64_t length, uint32_t access) {
    return call(1, 0, HCA_COMMAND_OP_CREATE_MR, pd,
                hca_mr_args{base, length, page, access, 0, 0, 0});
  };
  const auto cq = [&](hca_cq_args args) { return call(1, 0, HCA_COMMAND_OP_CREATE_CQ, 0, args); };

  EXPECT_EQ(call(1, 0, 0), HCA_STATUS_BAD_OPCODE);
  EXPECT_EQ(call(1, 0, HCA_COMMAND_OP_COUNT), HCA_STATUS_BAD_OPCODE);
  EXPECT_EQ(call(1, 1, HCA_COMMAND_OP_CREATE_PD), HCA_STATUS_BAD_PAGE);
  EXPECT_EQ(call(1, 32, HCA_COMMAND_OP_CLOSE_PAGE), HCA_STATUS_BAD_PAGE);
  EXPECT_EQ(call(1, 0, HCA_COMMAND_OP_DESTROY_QP, pd), HCA_STATUS_BAD_HANDLE);
  EXPECT_EQ(mr(0, 0, 0), HCA_STATUS_BAD_SIZE);
  EXPECT_EQ(mr(1, 1ull << 39, 0), HCA_STATUS_BAD_SIZE);
  EXPECT_EQ(mr(~0ull, 2, 0), HCA_STATUS_BAD_SIZE);
  EXPECT_EQ(mr(0, 1, 16), HCA_STATUS_BAD_ACCESS);
  EXPECT_EQ(mr(0, 1, HCA_ACCESS_REMOTE_ATOMIC_MASK), HCA_STATUS_BAD_ACCESS);
  EXPECT_EQ(mr(0, 1, HCA_ACCESS_REMOTE_WRITE_MASK), HCA_STATUS_BAD_ACCESS);
  EXPECT_EQ(cq(cq_args(page, 6)), HCA_STATUS_BAD_SIZE);
  EXPECT_EQ(cq(cq_args(page, 21)), HCA_STATUS_BAD_SIZE);
  EXPECT_EQ(cq(cq_args(page + 8, 7)), HCA_STATUS_BAD_PAGE_TABLE);
  EXPECT_EQ(cq(cq_args(page, 8)), HCA_STATUS_BAD_PAGE_TABLE);
  EXPECT_EQ(cq(cq_args(page + HCA_PAGE_BYTES, 8)), HCA_STATUS_BAD_PAGE_TABLE);
  EXPECT_EQ(cq(cq_args(page, 7, HCA_CQ_NOTICE_INTERRUPT, PROFILE_VF_VECTORS)),
            HCA_STATUS_BAD_VECTOR);
  EXPECT_EQ(cq(cq_args(page, 7, 3)), HCA_STATUS_BAD_ATTRIBUTE);
  bench.write_register(1, HCA_MAILBOX_HIGH_OFFSET, 0);
  bench.write_register(1, HCA_MAILBOX_CONTROL_OFFSET, HCA_MAILBOX_CONTROL_BUSY_MASK);
  EXPECT_EQ(bench.finish_command(1), HCA_STATUS_BAD_MAILBOX);
  EXPECT_EQ(bench.valid_entries(), 0u);

  EXPECT_EQ(mr(0, 1ull << 39, 0), HCA_STATUS_OK);
  const uint32_t plain = create(1, HCA_COMMAND_OP_CREATE_CQ, 0, cq_args(page, 7));
  EXPECT_EQ(bench.entry<hca_cq_context>(HCA_TABLE_ID_CQ, 0).page, 0u) << "ring pages leaked";
  EXPECT_EQ(cq(cq_args(page, 7, HCA_CQ_NOTICE_EVENT_QUEUE, plain)), HCA_STATUS_BAD_HANDLE);
}

TEST_F(Commands, NoOtherFunctionOrPageCanNameAnObject) {
  const Client owner = open(1);
  const uint32_t qpn = hca_qp_number(create_qp(owner));
  const uint32_t key = hca_mr_key(create_mr(owner));
  open(1);
  open(0);
  open(2);

  for (const auto& [fn, page] : {std::pair{1, 1}, {0, 0}, {2, 0}}) {
    EXPECT_EQ(call(fn, page, HCA_COMMAND_OP_QUERY_QP, qpn), HCA_STATUS_BAD_HANDLE);
    EXPECT_EQ(call(fn, page, HCA_COMMAND_OP_DESTROY_QP, qpn), HCA_STATUS_BAD_HANDLE);
    EXPECT_EQ(call(fn, page, HCA_COMMAND_OP_DESTROY_MR, key), HCA_STATUS_BAD_HANDLE);
  }
  EXPECT_EQ(call(1, 0, HCA_COMMAND_OP_QUERY_QP, qpn), HCA_STATUS_OK);
}

TEST_F(Commands, ObjectsInUseStay) {
  Client client = open(1);
  hca_eq* eq = nullptr;
  must(hca_create_eq(client.device, 1, 1, &eq));
  must(hca_create_cq(client.device, 1, eq, nullptr, &client.cq));
  hca_qp* qp = create_qp(client);
  hca_mr* mr = create_mr(client);

  EXPECT_EQ(hca_destroy_eq(eq), HCA_STATUS_IN_USE);
  EXPECT_EQ(hca_destroy_cq(client.cq), HCA_STATUS_IN_USE);
  must(hca_destroy_qp(qp));
  EXPECT_EQ(hca_destroy_pd(client.pd), HCA_STATUS_IN_USE);
  must(hca_destroy_mr(mr));
  EXPECT_EQ(hca_destroy_pd(client.pd), HCA_STATUS_OK);
  EXPECT_EQ(hca_destroy_cq(client.cq), HCA_STATUS_OK);
  EXPECT_EQ(hca_destroy_eq(eq), HCA_STATUS_OK);
}

TEST_F(Commands, ReusedKeyHasANewTagAndFlushesTheTlbBeforeItsGenerationRecurs) {
  const Client client = open(1);
  if (PROFILE_NUM_KEYS > 128) GTEST_SKIP() << "too slow on this profile";
  for (unsigned i = 1; i < PROFILE_NUM_KEYS; i++) create_mr(client);  // One index is left.
  std::set<uint32_t> keys;
  std::set<unsigned> cached;
  for (int i = 0; i < 260; i++) {
    bench.steps.clear();
    hca_mr* mr = create_mr(client);
    if (bench.steps.front() == "tlb_flush") cached.clear();
    const auto key = bench.entry<hca_key_context>(HCA_TABLE_ID_KEY, index_of(mr));
    ASSERT_TRUE(cached.insert(key.generation).second);
    ASSERT_TRUE(keys.insert(hca_mr_key(mr)).second);
    must(hca_destroy_mr(mr));
  }
  EXPECT_EQ(keys.count(0), 0u);
  create_mr(client);
  EXPECT_EQ(call(1, 0, HCA_COMMAND_OP_DESTROY_MR, *keys.rbegin()), HCA_STATUS_BAD_HANDLE);
}

TEST_F(Commands, EveryDoorbellPageCanBeOpenedAndNoMore) {
  for (const auto& [fn, pages] :
       {std::pair{0u, HCA_PF_DOORBELL_PAGES}, {1u, HCA_VF_DOORBELL_PAGES}}) {
    for (unsigned page = 0; page < pages; page++)
      ASSERT_EQ(create(fn, HCA_COMMAND_OP_OPEN_PAGE), page);
    EXPECT_EQ(call(fn, 0, HCA_COMMAND_OP_OPEN_PAGE), HCA_STATUS_EXHAUSTED);
    const hca_platform platform = bench.platform(fn);
    must(hca_close_page(&platform, 7));
    EXPECT_EQ(create(fn, HCA_COMMAND_OP_OPEN_PAGE), 7u);
    bench.reset_function(fn);
    EXPECT_EQ(create(fn, HCA_COMMAND_OP_OPEN_PAGE), 0u);
  }
}

TEST_F(Commands, EveryQpCanBeMadeAndNoMore) {
  if (PROFILE_NUM_QPS > 128) GTEST_SKIP() << "too slow on this profile";
  const Client client = open(1);
  std::set<uint32_t> numbers;
  for (unsigned i = 0; i < PROFILE_NUM_QPS; i++) numbers.insert(hca_qp_number(create_qp(client)));
  EXPECT_EQ(numbers.size(), PROFILE_NUM_QPS);
  EXPECT_GT(*numbers.begin(), 1u);

  const hca_qp_config config = qp_config(client, {});
  hca_qp* qp = nullptr;
  EXPECT_EQ(hca_create_qp(client.pd, &config, &qp), HCA_STATUS_EXHAUSTED);
  close(client);

  const Client next = open(1);
  const uint32_t depth = hca_max_queue_depth(next.device);
  EXPECT_NO_THROW(create_qp(next, {depth, depth, 1, 1, 0})) << "ring pages leaked";
}

TEST_F(Commands, ResetFreesAllOfItsFunctionAndNothingElse) {
  advance(create_qp(open(2)), HCA_QP_STATE_RTS);
  const size_t neighbours = bench.valid_entries();
  const auto populate = [&] {
    Client client = open(1);
    hca_eq* eq = nullptr;
    must(hca_create_eq(client.device, 1, 0, &eq));
    must(hca_create_cq(client.device, 200, eq, nullptr, &client.cq));
    create_mr(client);
    hca_qp* qp = create_qp(client);
    advance(qp, HCA_QP_STATE_RTS);
    const auto c = bench.entry<hca_qp_context>(HCA_TABLE_ID_QP, index_of(qp));
    const auto cq = bench.entry<hca_cq_context>(HCA_TABLE_ID_CQ, c.send_cq);
    return std::vector<uint32_t>{hca_doorbell_page(client.device), c.sq_page, c.read_base, cq.page};
  };
  const auto first = populate();
  populate();

  bench.reset_function(1);

  EXPECT_EQ(bench.valid_entries(), neighbours);
  EXPECT_EQ(bench.read_register(1, HCA_MAILBOX_HIGH_OFFSET), 0u);
  EXPECT_EQ(populate(), first);
}

TEST_F(Commands, ResetAtAnyMomentOfACommandLeavesNothing) {
  for (uint64_t delay = 0; delay < 4000; delay += 170) {
    create(1, HCA_COMMAND_OP_OPEN_PAGE);
    hca_command command{};
    command.op = HCA_COMMAND_OP_QUERY_DEVICE;
    bench.start_command(2, command);
    command.op = HCA_COMMAND_OP_CREATE_CQ;
    const hca_cq_args args = cq_args(HCA_PAGE_BYTES, 7);
    bench.start_command(1, command, &args, sizeof args);
    bench.run(delay);

    bench.reset_function(1);
    bench.settle();

    ASSERT_EQ(bench.valid_entries(), 0u) << delay;
    ASSERT_FALSE(bench.command_busy(1));
    ASSERT_EQ(bench.finish_command(2), HCA_STATUS_OK);
  }
}

TEST(Runs, AreAlwaysTheLowestAlignedOnesThatAreFree) {
  constexpr uint32_t kEntries = 1024;
  std::vector<uint32_t> words(kEntries / RUNS_PER_WORD, 0xdeadbeef);
  runs_state state{};
  const runs pool{words.data(), kEntries / RUNS_PER_WORD, &state};
  std::vector<bool> taken(kEntries);
  std::vector<std::pair<uint32_t, uint32_t>> held;
  std::mt19937 random(5);

  for (int step = 0; step < 20000; step++) {
    if (!held.empty() && random() % 5 < 2) {
      std::swap(held[random() % held.size()], held.back());
      const auto [log, start] = held.back();
      runs_give(&pool, log, start);
      std::fill_n(taken.begin() + start, 1 << log, false);
      held.pop_back();
      continue;
    }
    const uint32_t log = random() % 12;
    const uint32_t length = 1 << log;
    uint32_t lowest = 0;
    while (lowest + length <= kEntries &&
           std::count(taken.begin() + lowest, taken.begin() + lowest + length, true) != 0)
      lowest += length;
    uint32_t start = 0;
    ASSERT_EQ(runs_take(&pool, log, &start), lowest + length <= kEntries);
    if (lowest + length > kEntries) continue;
    ASSERT_EQ(start, lowest);
    std::fill_n(taken.begin() + start, length, true);
    held.emplace_back(log, start);
  }
}

}  // namespace

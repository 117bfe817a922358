// Services, shared queues, events and the kinds of region, from the driver's calls to the tables.
#include "mcu_rings.h"

namespace {

using Values = std::vector<uint64_t>;

class Objects : public RingTest {
 protected:
  hca_qp* make_qp(hca_service service, hca_srq* srq = nullptr) const {
    hca_qp_config config = qp_config(client);
    config.service = service;
    config.srq = srq;
    hca_qp* made = nullptr;
    must(hca_create_qp(client.pd, &config, &made));
    return made;
  }

  static hca_status enter(hca_qp* of, hca_qp_state state, uint32_t change, uint32_t qkey = 0) {
    hca_qp_attributes attributes = to_state(state);
    attributes.change = HCA_QP_CHANGE_STATE_MASK | change;
    attributes.qkey = qkey;
    return hca_modify_qp(of, &attributes);
  }

  static void start_datagrams(hca_qp* of) {
    must(enter(of, HCA_QP_STATE_INIT, HCA_QP_CHANGE_QKEY_MASK, 5));
    must(enter(of, HCA_QP_STATE_RTR, 0));
    must(enter(of, HCA_QP_STATE_RTS, HCA_QP_CHANGE_SEND_PSN_MASK));
  }

  hca_qp_context context_of(const hca_qp* of) {
    return bench.entry<hca_qp_context>(HCA_TABLE_ID_QP, index_of(of));
  }

  // Gives the index of the event queue, and leaves `client.cq` a CQ that reports to it.
  uint32_t report_events() {
    hca_eq* eq = nullptr;
    must(hca_create_eq(client.device, 8, HCA_NO_VECTOR, &eq));
    must(hca_report_events(eq));
    must(hca_create_cq(client.device, 1, nullptr, nullptr, &client.cq));
    return 1;
  }

  void write_events(uint32_t eq, const hca_qp* of, uint32_t events) {
    hca_cqe cqe{};
    cqe.kind = HCA_CQE_KIND_QP_EVENTS;
    cqe.queue = index_of(of);
    cqe.immediate = events;
    write_cqe(eq, cqe);
  }

  using Events = std::vector<std::pair<hca_event_kind, const void*>>;
  [[nodiscard]] Events events() const {
    Events all;
    for (hca_event e; hca_poll_event(client.device, &e);) {
      all.emplace_back(e.kind, e.qp != nullptr    ? e.qp
                               : e.srq != nullptr ? static_cast<void*>(e.srq)
                                                  : e.cq);
    }
    return all;
  }
};

// The masks are those of the tables in ibv_modify_qp(3).
TEST_F(Objects, EachServiceNeedsItsOwnAttributesAndTakesNoOthers) {
  constexpr uint32_t kAccess = HCA_QP_CHANGE_ACCESS_MASK;
  constexpr uint32_t kQkey = HCA_QP_CHANGE_QKEY_MASK;
  constexpr uint32_t kPsn = HCA_QP_CHANGE_SEND_PSN_MASK;
  constexpr uint32_t kRnr = HCA_QP_CHANGE_RNR_TIMER_MASK;
  constexpr uint32_t kPeer = HCA_QP_CHANGE_PATH_MASK | HCA_QP_CHANGE_MTU_MASK |
                             HCA_QP_CHANGE_REMOTE_QPN_MASK | HCA_QP_CHANGE_RECV_PSN_MASK;
  constexpr uint32_t kRetries = HCA_QP_CHANGE_READ_DEPTH_MASK | HCA_QP_CHANGE_ACK_TIMEOUT_MASK |
                                HCA_QP_CHANGE_RETRY_COUNT_MASK | HCA_QP_CHANGE_RNR_RETRY_MASK;
  constexpr uint32_t kResponder = kPeer | kRnr | HCA_QP_CHANGE_RESPONDER_DEPTH_MASK;
  // To INIT, RTR and RTS: what is needed, and what is optional.
  constexpr uint32_t kRules[][3][2] = {
      {{kAccess, 0}, {kResponder, kAccess}, {kPsn | kRetries, kAccess | kRnr}},
      {{kAccess, 0}, {kPeer, kAccess}, {kPsn, kAccess}},
      {{kQkey, 0}, {0, kQkey}, {kPsn, kQkey}},
  };
  for (unsigned service = 0; service < std::size(kRules); service++) {
    qp = make_qp(hca_service(service));
    for (unsigned step = 0; step < 3; step++) {
      const uint32_t needed = kRules[service][step][0];
      const uint32_t partition = step < 2 ? HCA_QP_CHANGE_PKEY_INDEX_MASK : 0;
      const uint32_t optional = kRules[service][step][1] | partition;
      const auto state = hca_qp_state(HCA_QP_STATE_INIT + step);
      for (uint32_t bit = 2; bit <= UINT16_MAX; bit <<= 1) {
        if ((bit & optional) != 0) continue;
        EXPECT_EQ(enter(qp, state, needed ^ bit), HCA_STATUS_BAD_MASK) << service << step << bit;
      }
      ASSERT_EQ(enter(qp, state, needed | optional), HCA_STATUS_OK) << service << step;
    }
    EXPECT_EQ(context_of(qp).service, service);
    EXPECT_EQ(bench.entry<hca_path_context>(HCA_TABLE_ID_PATH, index_of(qp)).service, service);
  }
}

TEST_F(Objects, DatagramQpHasItsQkeyAndNamesItsTargetInEachWqe) {
  qp = make_qp(HCA_SERVICE_UD);
  start_datagrams(qp);
  must(enter(qp, HCA_QP_STATE_RTS, HCA_QP_CHANGE_QKEY_MASK, 0xfedcba98));
  hca_qp_attributes attributes;
  must(hca_query_qp(qp, &attributes));
  const auto path = bench.entry<hca_path_context>(HCA_TABLE_ID_PATH, index_of(qp));
  EXPECT_EQ((Values{attributes.qkey, path.peer, context_of(qp).mtu}),
            (Values{0xfedcba98, 0xfedcba98, 4}));

  hca_send_request send = request(0);
  EXPECT_EQ(post(qp, send), HCA_STATUS_WRONG_SERVICE);
  send.op = HCA_WQE_OP_SEND;
  EXPECT_EQ(post(qp, send), HCA_STATUS_BAD_HANDLE);
  const hca_route route = hca_ipv4_route(McuBench::kPfIp);
  for (int i = 0; i < 2; i++) must(hca_create_address(client.pd, &route, &send.address));
  send.remote_qpn = 0x123456;
  send.qkey = 77;
  must(post(qp, send));
  const auto wqe = in_send_ring<hca_send_wqe>(qp, 0);
  EXPECT_EQ((Values{wqe.remote_address, wqe.remote_key}), (Values{0x123456'00000001, 77}));
}

TEST_F(Objects, FunctionHasOneQp1UntilItsOwnerGoes) {
  const auto claim = [&](const Client& by, hca_service service = HCA_SERVICE_UD) {
    hca_qp_config config = qp_config(by);
    config.service = service;
    config.general_services = true;
    return hca_create_qp(by.pd, &config, &qp);
  };
  const Client rival = open(kFn);
  EXPECT_EQ(claim(client, HCA_SERVICE_RC), HCA_STATUS_WRONG_SERVICE);
  must(claim(client));
  EXPECT_EQ(hca_qp_number(qp), 1u);
  EXPECT_EQ(claim(rival), HCA_STATUS_QP1_TAKEN);
  EXPECT_EQ(claim(open(2)), HCA_STATUS_OK);
  close(client);
  EXPECT_EQ(claim(rival), HCA_STATUS_OK);
}

TEST_F(Objects, DatagramThatFailsAloneFlushesNoOtherReceive) {
  qp = make_qp(HCA_SERVICE_UD);
  start_datagrams(qp);
  const hca_recv_request receives[] = {{10, nullptr, 0}, {11, nullptr, 0}, {12, nullptr, 0}};
  must(hca_post_recv(qp, receives, 3, nullptr));
  complete_alone(qp, 0, HCA_CQE_STATUS_LOCAL_LENGTH);
  complete_alone(qp, 1, HCA_CQE_STATUS_OK);
  EXPECT_EQ(poll(), (Results{{10, HCA_CQE_STATUS_LOCAL_LENGTH}, {11, HCA_CQE_STATUS_OK}}));
}

// Gives the keys and QP numbers that an adapter makes first.
Values first_names(uint32_t entropy) {
  struct Adapter : McuTest {
    void TestBody() override {}
    Values names(uint32_t noise) {
      static const char byte = 0;
      bench.entropy = noise;
      const Client client = open(1);
      Values all;
      for (int i = 0; i < 16; i++) {
        hca_mr* mr = nullptr;
        must(hca_create_mr(client.pd, &byte, 1, reinterpret_cast<uintptr_t>(&byte), 0, &mr));
        all.insert(all.end(), {hca_mr_key(mr), hca_qp_number(create_qp(client))});
      }
      close(client);
      return all;
    }
  };
  return Adapter().names(entropy);
}

TEST(Names, OfKeysAndQpsFollowFromTheNoiseAndNotFromEachOther) {
  const Values names = first_names(1);
  const Values others = first_names(3);
  std::set<uint64_t> steps;
  std::set<uint64_t> index_steps;
  for (size_t i = 2; i < names.size(); i++) {
    EXPECT_NE(names[i], others[i]);
    steps.insert(names[i] - names[i - 2]);
    if (i % 2 == 1) index_steps.insert((names[i] - names[i - 2]) % PROFILE_NUM_QPS);
  }
  EXPECT_EQ(steps.size(), names.size() - 2);
  EXPECT_GT(index_steps.size(), 5u);
}

TEST_F(Objects, RegionIsOnHugePagesOnlyIfAllOfItIs) {
  constexpr uintptr_t kHuge = HCA_HUGE_PAGE_BYTES;
  constexpr uintptr_t kBase = McuBench::kHugeBase;
  const auto shape = [&](uintptr_t address, uint64_t length, uint64_t iova) {
    hca_mr* mr = nullptr;
    must(hca_create_mr(client.pd, reinterpret_cast<void*>(address), length, iova, 0, &mr));
    const hca_key_context key = key_of(mr);
    EXPECT_EQ(hca_mr_page_bytes(mr), key.huge ? kHuge : HCA_PAGE_BYTES);
    return Values{key.huge, key.levels, page_of(key, 0) - kBase};
  };
  EXPECT_EQ(shape(kBase + 0x5001, kHuge - 0x5001, 0x5001), (Values{1, 0, 0}));
  EXPECT_EQ(shape(kBase + 0x5001, kHuge - 0x5000, 0x5001), (Values{1, 1, 0}));
  EXPECT_EQ(shape(kBase + kHuge, 513 * kHuge, 0), (Values{1, 2, kHuge}));
  EXPECT_EQ(shape(kBase + 0x5001, 1, 0x6001), (Values{0, 0, 0x5000}));
  EXPECT_EQ(shape(kBase + McuBench::kHugeBytes - 1, 2, kHuge - 1),
            (Values{0, 1, McuBench::kHugeBytes - HCA_PAGE_BYTES}));
}

TEST_F(Objects, WhatTheProfileLacksIsRefused) {
  const auto offered = [](unsigned has) { return has ? HCA_STATUS_OK : HCA_STATUS_NOT_OFFERED; };
  const hca_srq_caps caps = {1, 1};
  hca_srq* srq = nullptr;
  hca_mr* mr = nullptr;
  EXPECT_EQ(hca_create_srq(client.pd, &caps, nullptr, &srq), offered(PROFILE_NUM_SRQS));
  EXPECT_EQ(hca_create_fast_mr(client.pd, 1, &mr), offered(PROFILE_HAS_FAST_KEYS));

  const std::vector<hca_sge> result = {{0, 8, 0}};
  hca_send_request one = request(0, result);
  one.op = HCA_WQE_OP_FETCH_ADD;
  EXPECT_EQ(post(qp, one), offered(PROFILE_HAS_ATOMICS));
  one.op = HCA_WQE_OP_SEND_INVALIDATE;
  EXPECT_EQ(post(qp, one), offered(PROFILE_HAS_FAST_KEYS));
}

TEST_F(Objects, FastRegionCoversItsPiecesAndIsRegisteredByAWqe) {
  if (!PROFILE_HAS_FAST_KEYS) GTEST_SKIP();
  hca_send_request wr = request(0);
  must(hca_create_fast_mr(client.pd, 3, &wr.mr));
  const hca_key_context key = key_of(wr.mr);
  EXPECT_EQ((Values{key.valid, key.fast, key.levels}), (Values{0, 1, 1}));
  const auto map = [&](const std::vector<std::pair<uintptr_t, uint32_t>>& ranges, uint64_t iova) {
    std::vector<hca_piece> pieces;
    pieces.reserve(ranges.size());
    for (const auto& [at, length] : ranges) pieces.push_back({reinterpret_cast<void*>(at), length});
    return hca_map_fast_mr(wr.mr, pieces.data(), pieces.size(), iova, /*writable=*/false, 0x5a);
  };

  wr.op = HCA_WQE_OP_REGISTER;
  EXPECT_EQ(map({{0x9800, 0x700}, {0x4f00, 1}}, 0x800), HCA_STATUS_BAD_ADDRESS);
  EXPECT_EQ(map({{0x9800, 0x800}}, 0x801), HCA_STATUS_BAD_ADDRESS);
  EXPECT_EQ(map({{0x9800, 0x800}, {0x4000, 0x2001}}, 0x800), HCA_STATUS_BAD_SIZE);
  EXPECT_EQ(post(qp, wr), HCA_STATUS_BAD_HANDLE);
  must(map({{0x9800, 0x800}, {0x4000, 0x1001}}, 0x7800));
  EXPECT_EQ((Values{page_of(key, 0), page_of(key, 1), page_of(key, 2)}),
            (Values{0x9000, 0x4000, 0x5000}));

  wr.access = HCA_ACCESS_LOCAL_WRITE_MASK;
  EXPECT_EQ(post(qp, wr), HCA_STATUS_BAD_ACCESS);
  wr.access = HCA_ACCESS_REMOTE_READ_MASK;
  must(post(qp, wr));
  const auto wqe = in_send_ring<hca_send_wqe>(qp, 0);
  EXPECT_EQ((Values{wqe.remote_key, wqe.remote_address, wqe.length, wqe.immediate}),
            (Values{(key.key & ~0xffu) | 0x5a, 0x7800, 0x1801, wr.access}));

  must(map({{0x2000, 1}}, 0));
  EXPECT_EQ(page_of(key, 1), 0u) << "a page that was let go is still in the table";
  bench.steps.clear();
  must(hca_destroy_mr(wr.mr));
  EXPECT_EQ(bench.steps, (std::vector<std::string>{"key", "drain", "tlb_flush"}));
}

TEST_F(Objects, EventsComeOneByOneAndAnOverrunFailsOnlyItsCqsQps) {
  const hca_qp* bystander = qp;
  const uint32_t eq = report_events();
  qp = create_qp(client);
  hca_qp* gone = create_qp(client);
  create_qp(client);  // It stays in RESET.
  advance(qp, HCA_QP_STATE_RTS);
  const auto cq = bench.entry<hca_cq_context>(HCA_TABLE_ID_CQ, context_of(qp).send_cq);
  EXPECT_EQ((Values{context_of(bystander).has_event_queue, context_of(qp).has_event_queue,
                    context_of(qp).event_queue, cq.reports_overrun, cq.overrun_target}),
            (Values{0, 1, eq, 1, eq}));

  write_events(eq, gone, HCA_QP_EVENTS_FATAL_MASK);
  write_events(eq, qp, HCA_QP_EVENTS_ESTABLISHED_MASK | HCA_QP_EVENTS_ACCESS_ERROR_MASK);
  write_cqe(eq, HCA_CQE_KIND_CQ_OVERRUN, context_of(qp).send_cq, 0);
  must(hca_destroy_qp(gone));
  bench.steps.clear();

  EXPECT_EQ(events(), (Events{{HCA_EVENT_ESTABLISHED, qp},
                              {HCA_EVENT_ACCESS_ERROR, qp},
                              {HCA_EVENT_CQ_OVERRUN, client.cq},
                              {HCA_EVENT_QP_FATAL, qp}}));
  EXPECT_EQ(bench.steps, std::vector<std::string>{"qp_fail"});
}

TEST_F(Objects, EventQueueThatFillsUpSaysSo) {
  const uint32_t eq = report_events();
  qp = create_qp(client);
  for (int i = 0; i < 128; i++) write_events(eq, qp, HCA_QP_EVENTS_FATAL_MASK);
  const Events all = events();
  ASSERT_EQ(all.size(), 129u);
  EXPECT_EQ(all.front().first, HCA_EVENT_QUEUE_FULL);
}

class SharedQueue : public Objects {
 protected:
  void SetUp() override {
    if (PROFILE_NUM_SRQS == 0) GTEST_SKIP();
    Objects::SetUp();
  }

  hca_status make_srq(const Client& owner, hca_srq_caps caps) {
    return hca_create_srq(owner.pd, &caps, nullptr, &srq);
  }

  [[nodiscard]] hca_status receive(uint64_t id) const {
    const hca_sge sge = {id, 1, 2};
    const hca_recv_request request = {id, &sge, 1};
    return hca_post_srq_recv(srq, &request, 1, nullptr);
  }

  hca_srq* srq = nullptr;
};

TEST_F(SharedQueue, IsAPoolWhosePlacesComeBackInAnyOrder) {
  const Client first = open(2);
  must(make_srq(first, {1, 1}));
  must(make_srq(client, {3, 5}));
  qp = make_qp(HCA_SERVICE_RC, srq);
  const hca_qp_context c = context_of(qp);
  const auto list = bench.entry<hca_srq_context>(HCA_TABLE_ID_SRQ, 1);
  EXPECT_EQ((Values{c.has_srq, c.srq, c.srq_pd, c.rq_log_size, c.rq_log_blocks, list.base}),
            (Values{1, 1, c.pd, 2, 1, 4}));

  for (uint64_t id = 10; id < 14; id++) must(receive(id));
  EXPECT_EQ(receive(14), HCA_STATUS_QUEUE_FULL);
  complete_alone(qp, 2, HCA_CQE_STATUS_LOCAL_LENGTH);
  complete_alone(qp, 0, HCA_CQE_STATUS_OK);
  complete_alone(qp, 0, HCA_CQE_STATUS_OK);
  EXPECT_EQ(poll(), (Results{{12, HCA_CQE_STATUS_LOCAL_LENGTH}, {10, HCA_CQE_STATUS_OK}}));

  bench.doorbells.clear();
  must(receive(14));
  must(receive(15));
  EXPECT_EQ(receive(16), HCA_STATUS_QUEUE_FULL);
  EXPECT_EQ(bench.doorbells,
            (Doorbells{{HCA_DOORBELL_KIND_SRQ_POST, 1, 0}, {HCA_DOORBELL_KIND_SRQ_POST, 1, 2}}));
  EXPECT_EQ(read<hca_sge>(ring_address(HCA_TABLE_ID_QUEUE_PAGE, c.rq_page, 2 * 128)).address, 15u);
}

TEST_F(SharedQueue, KeepsThePlacesAndTheLimitEventOfAQpThatIsDestroyed) {
  must(make_srq(client, {1, 1}));
  const uint32_t eq = report_events();
  qp = make_qp(HCA_SERVICE_UD, srq);
  must(receive(1));
  EXPECT_EQ(hca_arm_srq(srq, 2), HCA_STATUS_BAD_SIZE);
  must(hca_arm_srq(srq, 1));
  complete_alone(qp, 0, HCA_CQE_STATUS_OK);
  write_events(eq, qp, HCA_QP_EVENTS_SRQ_LIMIT_MASK | HCA_QP_EVENTS_LAST_WQE_MASK);

  EXPECT_EQ(hca_destroy_srq(srq), HCA_STATUS_IN_USE);
  must(hca_destroy_qp(qp));

  EXPECT_EQ(receive(2), HCA_STATUS_OK);
  EXPECT_EQ(events(), (Events{{HCA_EVENT_SRQ_LIMIT, srq}}));
  EXPECT_EQ(hca_srq_limit(srq), 0u);
  bench.steps.clear();
  must(hca_destroy_srq(srq));
  EXPECT_EQ(bench.steps, (std::vector<std::string>{"srq_owner", "drain"}));
}

TEST_F(SharedQueue, AllThatAClosedPageHeldIsFreeAgain) {
  const size_t before = bench.valid_entries();
  for (int round = 0; round < 2; round++) {
    client = open(2);
    const uint32_t depth = hca_max_srq_depth(client.device);
    for (uint32_t left = PROFILE_SRQ_ENTRIES; left > 0; left -= depth) {
      must(make_srq(client, {depth, 1}));
    }
    qp = make_qp(HCA_SERVICE_UD, srq);
    start_datagrams(qp);
    must(hca_attach_group(qp, hca_ipv4_route(0xef000001).destination));
    EXPECT_EQ(make_srq(client, {1, 1}), HCA_STATUS_NO_SRQ_ENTRIES);
    close(client);
    EXPECT_EQ(bench.valid_entries(), before);
  }
}

}  // namespace

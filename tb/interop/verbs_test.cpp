// RC, and the life of objects and processes, on the profile with the fewest features.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "sw/link/protocol.h"
#include "tb/interop/verbs_bench.h"

const char* const kProfile = "small";

namespace {

class Verbs : public VerbsPair {
 protected:
  Verbs() { connect(); }
};

TEST_F(Verbs, WriteWithImmediateAndReadMoveBytesAndCompleteInOrder) {
  const std::vector<uint8_t> sent(&a.memory[1], &a.memory[5001]);
  b.receive(b.part(0, 0));
  ibv_sge source = a.part(1, 5000);
  ibv_sge sink = a.part(6000, 5000);
  ibv_send_wr read = request(IBV_WR_RDMA_READ, sink, 77);
  ibv_send_wr write = request(IBV_WR_RDMA_WRITE_WITH_IMM, source, 77);
  write.imm_data = 0x11223344;
  write.next = &read;
  a.post(write);

  const ibv_wc written = a.wait();
  const ibv_wc fetched = a.wait();
  const ibv_wc received = b.wait();
  EXPECT_EQ(std::tie(written.status, written.opcode, written.wr_id, written.qp_num),
            std::make_tuple(IBV_WC_SUCCESS, IBV_WC_RDMA_WRITE, write.wr_id, a.qp->qp_num));
  EXPECT_EQ(std::tie(fetched.status, fetched.opcode, fetched.byte_len),
            std::make_tuple(IBV_WC_SUCCESS, IBV_WC_RDMA_READ, 5000U));
  EXPECT_EQ(std::tie(received.opcode, received.byte_len, received.imm_data, received.wc_flags),
            std::make_tuple(IBV_WC_RECV_RDMA_WITH_IMM, 5000U, 0x11223344U, +IBV_WC_WITH_IMM));
  EXPECT_EQ(std::vector(&b.memory[77], &b.memory[5077]), sent);
  EXPECT_EQ(std::vector(&a.memory[6000], &a.memory[11000]), sent);
}

TEST_F(Verbs, ALongListStopsAtTheRequestThatIsNotOffered) {
  ibv_sge source = a.part(0, 8);
  std::vector<ibv_send_wr> list(41, request(IBV_WR_RDMA_WRITE, source));
  for (size_t i = 0; i < 40; i++) {
    list[i].wr_id = i;
    list[i].next = &list[i + 1];
  }
  list[39].opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
  ibv_send_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_send(a.qp, list.data(), &bad), EOPNOTSUPP);
  EXPECT_EQ(bad, &list[39]);
  for (size_t i = 0; i < 39; i++) EXPECT_EQ(a.wait().wr_id, i);
}

// Whether `hca dump DEVICE` comes to say `text`, within a number of tries.
bool dump_says(const std::string& device, const std::string& text) {
  const std::string script =
      "for try in $(seq 50); do hca dump " + device + " | grep -qF '" + text + "' && exit; done";
  return std::system(script.c_str()) == 0;
}

TEST_F(Verbs, TheDumpSaysWhatAStalledSendWaitsFor) {
  ibv_sge source = a.part(0, 8);
  a.post(request(IBV_WR_SEND, source));
  EXPECT_TRUE(dump_says("hca0", "the RNR timer, to resend PSN 0"));
  EXPECT_TRUE(dump_says("hca1v0", "PSN 0, which it has refused or missed; no receive is posted"));
  b.receive(b.part(0, 8));
  EXPECT_EQ(a.wait().status, IBV_WC_SUCCESS);
  EXPECT_TRUE(dump_says("hca0", "a request to be posted"));
}

uint64_t simulated_ns() {
  link_state state{};
  std::ifstream(std::filesystem::path(std::getenv(LINK_VARIABLE)) / LINK_STATE_FILE)
      .read(reinterpret_cast<char*>(&state), sizeof state);
  return state.now_ns;
}

TEST_F(Verbs, AModeratedCqHoldsItsEventForThePeriod) {
  ibv_modify_cq_attr moderation = {0, {/*cq_count=*/3, /*cq_period=*/60000}};
  EXPECT_EQ(ibv_modify_cq(a.cq, &moderation), EINVAL);
  moderation.attr_mask = IBV_CQ_ATTR_MODERATE;
  ASSERT_EQ(ibv_modify_cq(a.cq, &moderation), 0);
  ASSERT_EQ(ibv_req_notify_cq(a.cq, 0), 0);
  ibv_sge source = a.part(0, 8);
  const uint64_t start_ns = simulated_ns();
  a.post(request(IBV_WR_RDMA_WRITE, source));

  ibv_cq* cq = nullptr;
  void* context = nullptr;
  ASSERT_EQ(ibv_get_cq_event(a.channel, &cq, &context), 0);
  ibv_ack_cq_events(cq, 1);
  EXPECT_GE(simulated_ns() - start_ns, 60'000'000U);
}

TEST_F(Verbs, ABadKeyFailsItsRequestAndFlushesTheRest) {
  ibv_sge source = a.part(0, 8);
  ibv_send_wr good = request(IBV_WR_RDMA_WRITE, source);
  ibv_send_wr wrong = good;
  wrong.wr.rdma.rkey ^= 1U << 20;
  wrong.next = &good;
  a.post(wrong);
  EXPECT_EQ(a.wait().status, IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(a.wait().status, IBV_WC_WR_FLUSH_ERR);

  ibv_qp_attr attr{};
  ibv_qp_init_attr init{};
  ASSERT_EQ(ibv_query_qp(a.qp, &attr, IBV_QP_STATE, &init), 0);
  EXPECT_EQ(std::tie(attr.qp_state, attr.path_mtu, attr.dest_qp_num, init.send_cq),
            std::make_tuple(IBV_QPS_ERR, IBV_MTU_512, b.qp->qp_num, a.cq));
}

TEST_F(Verbs, AChannelIsReadableForASolicitedMessageAndNoOther) {
  fcntl(b.channel->fd, F_SETFL, O_NONBLOCK);
  ASSERT_EQ(ibv_req_notify_cq(b.cq, /*solicited_only=*/1), 0);
  ibv_sge source = a.part(0, 8);
  ibv_send_wr send = request(IBV_WR_SEND, source);
  ibv_cq* notified = nullptr;
  void* owner = nullptr;

  b.receive(b.part(0, 8));
  a.post(send);
  EXPECT_EQ(b.wait().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a.wait().status, IBV_WC_SUCCESS);
  EXPECT_EQ(ibv_get_cq_event(b.channel, &notified, &owner), -1);
  EXPECT_EQ(errno, EAGAIN);

  b.receive(b.part(0, 8));
  send.send_flags |= IBV_SEND_SOLICITED | IBV_SEND_INLINE;
  a.post(send);
  pollfd readable = {b.channel->fd, POLLIN, 0};
  ASSERT_EQ(poll(&readable, 1, -1), 1);
  ASSERT_EQ(ibv_get_cq_event(b.channel, &notified, &owner), 0);
  EXPECT_EQ(notified, b.cq);
  EXPECT_EQ(owner, &b);
  EXPECT_EQ(poll(&readable, 1, 0), 0);
  ibv_ack_cq_events(notified, 1);
}

TEST_F(Verbs, ArmingIgnoresEarlierCompletionsAndLosesNone) {
  ibv_sge source = a.part(0, 8);
  const auto send = [&](size_t offset) {
    b.receive(b.part(offset, 8));
    a.post(request(IBV_WR_SEND, source));
    EXPECT_EQ(a.wait().status, IBV_WC_SUCCESS);
  };
  // A command takes long enough for anything under way to arrive.
  const auto settle = [&] { ibv_dealloc_pd(ibv_alloc_pd(b.context)); };
  pollfd readable = {b.channel->fd, POLLIN, 0};

  send(0);
  settle();
  ASSERT_EQ(ibv_req_notify_cq(b.cq, 0), 0);
  settle();
  EXPECT_EQ(poll(&readable, 1, 50), 0);
  send(8);
  EXPECT_EQ(poll(&readable, 1, -1), 1);
  ASSERT_EQ(ibv_req_notify_cq(b.cq, 0), 0);
  EXPECT_EQ(b.wait().wr_id, b.part(0, 0).addr);

  ibv_wc stale{};
  ASSERT_EQ(ibv_destroy_qp(b.qp), 0);
  EXPECT_EQ(ibv_poll_cq(b.cq, 1, &stale), 0);
}

TEST_F(Verbs, TimeJumpsToATimerWhileEveryoneWaits) {
  ibv_sge source = a.part(0, 8);
  a.post(request(IBV_WR_SEND, source));
  std::thread late([&] {
    usleep(200'000);
    b.receive(b.part(0, 8));
  });
  EXPECT_EQ(a.wait().status, IBV_WC_SUCCESS);
  late.join();
}

TEST(VerbsObjects, ThoseInUseStayUntilTheirUsersGo) {
  const End end("hca0");
  EXPECT_EQ(ibv_dealloc_pd(end.pd), EBUSY);
  EXPECT_EQ(ibv_destroy_cq(end.cq), EBUSY);
  EXPECT_EQ(ibv_destroy_comp_channel(end.channel), EBUSY);
  EXPECT_EQ(ibv_destroy_qp(end.qp), 0);
  EXPECT_EQ(ibv_destroy_cq(end.cq), 0);
  EXPECT_EQ(ibv_destroy_comp_channel(end.channel), 0);
  EXPECT_EQ(ibv_dereg_mr(end.mr), 0);
  EXPECT_EQ(ibv_dealloc_pd(end.pd), 0);
}

TEST(VerbsObjects, WrongArgumentsAreRefused) {
  const End end("hca0");
  void* page = mmap(nullptr, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(refusal(ibv_reg_mr(end.pd, page, kPage, IBV_ACCESS_REMOTE_READ)), 0);
  EXPECT_EQ(refusal(ibv_reg_mr(end.pd, page, kPage, kAccess)), EFAULT);
  EXPECT_EQ(refusal(ibv_reg_mr(end.pd, nullptr, kPage, 0)), EFAULT);
  EXPECT_EQ(refusal(ibv_create_cq(end.context, -1, nullptr, nullptr, 0)), EINVAL);

  ibv_qp_attr attr{};
  attr.qp_state = IBV_QPS_RTS;
  EXPECT_EQ(ibv_modify_qp(end.qp, &attr, IBV_QP_STATE), EINVAL);
  attr.qp_state = IBV_QPS_INIT;
  attr.port_num = 2;
  EXPECT_EQ(ibv_modify_qp(end.qp, &attr, kInitMask), EINVAL);
  attr.port_num = 1;
  EXPECT_EQ(ibv_modify_qp(end.qp, &attr, kInitMask & ~IBV_QP_PKEY_INDEX), EINVAL);
  EXPECT_EQ(ibv_modify_qp(end.qp, &attr, kInitMask | IBV_QP_CUR_STATE), EINVAL);
  EXPECT_EQ(ibv_modify_qp(end.qp, &attr, kInitMask | IBV_QP_QKEY), EINVAL);
  EXPECT_EQ(end.qp->state, IBV_QPS_RESET);
}

TEST(VerbsObjects, WhatIsNotOfferedSaysSo) {
  const End end("hca0");
  ibv_ah_attr path = end.route_to(end, /*gid=*/0);
  ibv_srq_init_attr srq = {nullptr, {1, 1, 0}};
  ibv_qp_attr drain{};
  drain.qp_state = IBV_QPS_SQD;
  ibv_cq_init_attr_ex extended{};
  EXPECT_EQ(refusal(end.make_qp(IBV_QPT_XRC_SEND)), EOPNOTSUPP);
  EXPECT_EQ(ibv_modify_qp(end.qp, &drain, IBV_QP_STATE), EOPNOTSUPP);
  EXPECT_EQ(ibv_attach_mcast(end.make_qp(IBV_QPT_UD), &path.grh.dgid, 0), EOPNOTSUPP);
  EXPECT_EQ(refusal(ibv_create_ah(end.pd, &path)), EOPNOTSUPP);
  EXPECT_EQ(refusal(ibv_create_srq(end.pd, &srq)), EOPNOTSUPP);
  EXPECT_EQ(refusal(ibv_alloc_mw(end.pd, IBV_MW_TYPE_1)), EOPNOTSUPP);
  EXPECT_EQ(refusal(ibv_create_cq_ex(end.context, &extended)), EOPNOTSUPP);
  EXPECT_EQ(refusal(ibv_reg_mr(end.pd, &path, sizeof path, IBV_ACCESS_ON_DEMAND)), EOPNOTSUPP);
  EXPECT_EQ(ibv_resize_cq(end.cq, 256), EOPNOTSUPP);
}

// Gives how many QPs and address handles it then has.
std::pair<int, int> take_everything(const End& end) {
  std::pair counts = {1, 0};
  ibv_ah_attr route = end.route_to(end);
  while (end.make_qp() != nullptr) counts.first++;
  while (ibv_create_ah(end.pd, &route) != nullptr) counts.second++;
  return counts;
}

TEST(VerbsProcesses, AKilledOneLeavesNothingBehind) {
  const pid_t child = fork();
  if (child == 0) {
    const End end("hca0v0");
    take_everything(end);
    raise(SIGKILL);
  }
  int status = 0;
  waitpid(child, &status, 0);
  ASSERT_TRUE(WIFSIGNALED(status));

  const End end("hca0v0");
  ibv_device_attr limits{};
  ibv_query_device(end.context, &limits);
  EXPECT_EQ(take_everything(end), std::pair(limits.max_qp, limits.max_ah));
}

int count_free_contexts(const std::string& device) {
  std::vector<ibv_context*> contexts;
  while (ibv_context* context = open_device(device)) contexts.push_back(context);
  for (ibv_context* context : contexts) ibv_close_device(context);
  return static_cast<int>(contexts.size());
}

TEST(VerbsProcesses, OnesKilledAtAnyMomentGiveBackTheirDoorbellPages) {
  const int before = count_free_contexts("hca0v0");
  for (unsigned round = 0; round < 20; round++) {
    const pid_t child = fork();
    if (child == 0) {
      for (;;) ibv_close_device(open_device("hca0v0"));
    }
    usleep(3000 * round);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
  EXPECT_GT(before, 0);
  EXPECT_EQ(count_free_contexts("hca0v0"), before);
}

}  // namespace

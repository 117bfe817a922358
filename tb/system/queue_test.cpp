// Pushed WQEs, completions, notices and flushing.
#include <cstring>

#include "tb/system/two_nodes.h"
#include "tb/system/workload.h"

namespace tb {
namespace {

using Queues = TwoNodes;

TEST_F(Queues, APushedInlineWqeIsSentWithNoReadOfTheHost) {
  Connection link(a, b, roomy(4096));
  Buffer to(b, 224);
  const std::vector<uint8_t> message = Buffer(a, to.size()).bytes();
  size_t reads = 0;
  bench.node(0).memory.on_access = [&](const HostMemory::Access& access) {
    reads += access.write ? 0 : 1;
    return true;
  };
  link.a.write(inline_data(message.data(), message.size()), to.all(),
               HCA_SEND_SIGNALLED | HCA_SEND_INLINE);
  link.a.send_cq().wait_ok();
  bench.node(0).memory.on_access = {};

  EXPECT_EQ(reads, 0u);
  EXPECT_EQ(to.bytes(), message);
  EXPECT_EQ(a.counter("wqes_pushed"), 1u);
}

TEST_F(Queues, APreparedRequestGoesRoundTheRingAndLeavesAFailureToTheUsualPoll) {
  QpOptions options;
  options.caps = {4, 4, 3, 1, 0};
  Connection link(a, b, options);
  Buffer from(a, 4000), to(b, 4000);
  const std::vector<hca_sge> sges(3, from.part(0, 1));
  hca_send_request request = make_request(HCA_WQE_OP_WRITE, to.all(), HCA_SEND_SIGNALLED);
  request.sges = sges.data();
  request.num_sges = 3;
  hca_prepared prepared{};
  EXPECT_EQ(hca_prepare_send(link.a.get(), &request, &prepared), HCA_STATUS_TOO_LONG);
  request.num_sges = 1;
  ASSERT_EQ(hca_prepare_send(link.a.get(), &request, &prepared), HCA_STATUS_OK);

  uint64_t id = 0;
  const auto send = [&](uint64_t number) {
    EXPECT_EQ(hca_poll_sent(link.a.get(), &id), HCA_NEXT_NONE);
    EXPECT_EQ(hca_post_prepared(link.a.get(), &prepared, number), HCA_STATUS_OK);
    bench.run_until_quiet();
    return hca_poll_sent(link.a.get(), &id);
  };
  prepared.header.length = 50;
  for (uint64_t number = 0; number < 80; number++) {
    prepared.sges[0] = from.part(50 * number, 50);
    prepared.header.remote_address = to.part(50 * number, 50).address;
    ASSERT_EQ(send(number), HCA_NEXT_SENT);
    ASSERT_EQ(id, number);
  }
  EXPECT_EQ(to.bytes(), from.bytes());

  prepared.header.remote_key ^= 1;
  EXPECT_EQ(send(80), HCA_NEXT_OTHER);
  EXPECT_EQ(link.a.send_cq().wait().id, 80u);
  EXPECT_EQ(hca_post_prepared(link.a.get(), &prepared, 81), HCA_STATUS_WRONG_STATE);
}

TEST_F(Queues, APartialOrInterleavedPushFallsBackToAFetch) {
  Function stranger(bench, 0, vf_or_pf(2));
  const std::vector<uint8_t> junk(HCA_WQE_BLOCK_BYTES, 0xff);
  const auto push_junk = [&](Function& function, uint32_t offset) {
    function.platform().push(function.platform().context, hca_doorbell_page(function.get()),
                             HCA_PUSH_OFFSET + offset, junk.data(), junk.size());
  };
  const std::function<void()> pushes[] = {
      [&] { push_junk(a, 0); }, [&] { push_junk(a, 64), push_junk(a, 0); },
      [&] { push_junk(a, 0), push_junk(stranger, 0), push_junk(a, 64); },
      [&] { push_junk(stranger, 0), push_junk(stranger, 64); }};
  Buffer from(a, 40), to(b, 40);
  for (const auto& push : pushes) {
    // A WQE of two blocks, already in the ring when the false push comes.
    Connection link(a, b, roomy(4096));
    from.randomize();
    push();
    a.platform().write_doorbell(a.platform().context, hca_doorbell_page(a.get()),
                                HCA_DOORBELL_KIND_SEND_PUSHED * HCA_DOORBELL_STRIDE,
                                hca_qp_number(link.a.get()) % profile_size("NumQps") << 16 | 2);
    link.a.write(inline_data(from.data(), from.size()), to.all(),
                 HCA_SEND_SIGNALLED | HCA_SEND_INLINE);
    link.a.send_cq().wait_ok();
    EXPECT_EQ(to.bytes(), from.bytes());
  }
  EXPECT_EQ(a.counter("wqes_pushed"), 0u);
}

TEST_F(Queues, PayloadComesBeforeItsCqeAndTheCqeBeforeItsInterrupt) {
  const Eq eq(b, 1);
  Cq cq(b, 64, &eq);
  QpOptions receiver;
  receiver.recv_cq = &cq;
  Connection link(a, b, {}, receiver);
  Buffer from(a, 9000), to(b, 9000);
  for (uint64_t round = 1; round <= 5; round++) {
    from.randomize();
    hca_arm_eq(eq.get());
    hca_arm_cq(cq.get(), false);
    link.b.receive(to.all());
    link.a.send(from.all());
    bench.run_until("an interrupt", [&] { return b.node().interrupts(b.number(), 1) == round; });
    EXPECT_EQ(hca_poll_eq(eq.get()), cq.get());
    EXPECT_EQ(hca_poll_eq(eq.get()), nullptr);
    EXPECT_TRUE(cq.poll());
    EXPECT_EQ(to.bytes(), from.bytes());
  }
}

TEST_F(Queues, AnArmingGivesOneNoticeOfTheRightKind) {
  const Eq eq(b);
  Cq cq(b, 64, &eq);
  QpOptions receiver;
  receiver.recv_cq = &cq;
  Connection link(a, b, {}, receiver);
  Buffer from(a, 8), to(b, 8);
  const auto deliver = [&](uint32_t flags) {
    link.b.receive(to.all());
    link.a.send(from.all(), flags);
  };
  const auto notices = [&] {
    bench.run_until_quiet();
    unsigned count = 0;
    while (hca_poll_eq(eq.get()) != nullptr) count++;
    return count;
  };

  deliver(0);
  EXPECT_EQ(notices(), 0u) << "not armed";
  hca_arm_cq(cq.get(), false);
  EXPECT_EQ(notices(), 1u) << "armed with an unread completion";
  cq.wait_ok();
  hca_arm_cq(cq.get(), true);
  deliver(0);
  EXPECT_EQ(notices(), 0u) << "not solicited";
  deliver(HCA_SEND_SOLICITED);
  deliver(HCA_SEND_SOLICITED);
  EXPECT_EQ(notices(), 1u);
  cq.wait_ok(3);
  hca_arm_cq(cq.get(), false);
  EXPECT_EQ(notices(), 0u) << "armed when empty";
  EXPECT_EQ(b.node().interrupts(b.number(), 0), 0u) << "the event queue is not armed";
}

TEST_F(Queues, AFullCqLosesNoEntryThatItHolds) {
  constexpr unsigned kRequests = 300;
  Cq cq(a, 1);
  QpOptions options;
  options.caps.send_depth = kRequests;
  options.send_cq = &cq;
  Connection link(a, b, options, {});
  for (unsigned i = 0; i < kRequests; i++) link.a.post(HCA_WQE_OP_WRITE, {});
  bench.run_until_quiet();

  uint64_t held = 0;
  while (const auto completion = cq.poll()) EXPECT_EQ(completion->id, ++held);
  EXPECT_LT(held, kRequests);
  EXPECT_EQ(a.counter("cq_overruns"), kRequests - held);
}

TEST_F(Queues, AFailedQpFlushesWhatItHoldsAndAllThatIsPostedLater) {
  Connection link(a, b);
  Buffer local(a, 8);
  for (unsigned i = 0; i < 3; i++) {
    link.a.receive(local.all());
    link.a.send(local.all(), 0);  // The peer is never ready.
  }
  link.a.move_to(HCA_QP_STATE_ERROR);
  for (uint64_t id = 1; id <= 5; id++) {
    if (id > 3) {
      link.a.receive(local.all());
      link.a.send(local.all(), 0);
    }
    for (Cq* cq : {&link.a.send_cq(), &link.a.recv_cq()}) {
      const hca_completion completion = cq->wait();
      EXPECT_EQ(completion.id, id);
      EXPECT_EQ(completion.status, HCA_CQE_STATUS_FLUSHED);
    }
  }
  bench.run_for(kMillisecond);
  EXPECT_FALSE(link.a.send_cq().poll());
  EXPECT_FALSE(link.a.recv_cq().poll());
}

// No stalls here: it takes 65,536 messages to wrap the receive queue's and the CQ's indices.
class ManyMessages : public TwoNodes {
 protected:
  ManyMessages() : TwoNodes(options()) {}

  static BenchOptions options() {
    BenchOptions options;
    options.vfs = vf_or_pf(1);
    return options;
  }
};

TEST_F(ManyMessages, RingIndicesWrapUnderLoss) {
  QpOptions options = impatient();
  options.caps.send_depth = options.caps.recv_depth = 250;
  Connection link(a, b, options);
  Workload workload(a, link.a, b, link.b);
  for (unsigned i = 0; i < 65536 - 100; i++) workload.add({HCA_WQE_OP_SEND, 0, 1, 1, 0});
  workload.run();
  bench.fabric().set_loss(0.03);
  workload.add_random(400, 100);
  workload.run();
  EXPECT_GT(a.counter("sequence_retries"), 0u);
}

}  // namespace
}  // namespace tb

#include "tb/interop/verbs_bench.h"

#include <unistd.h>

#include <numeric>

#include "tb/interop/under_simulator.h"

ibv_context* open_device(const std::string& name) {
  ibv_device** list = ibv_get_device_list(nullptr);
  ibv_device** device = list;
  while (*device != nullptr && name != ibv_get_device_name(*device)) device++;
  ibv_context* context = *device != nullptr ? ibv_open_device(*device) : nullptr;
  ibv_free_device_list(list);
  return context;
}

int refusal(const void* object) { return object == nullptr ? errno : 0; }

End::End(const std::string& device) : context(open_device(device)) {
  std::iota(memory.begin(), memory.end(), device.back());
}

End::~End() { EXPECT_EQ(ibv_close_device(context), 0); }

ibv_qp* End::make_qp(ibv_qp_type type, ibv_srq* srq) const {
  ibv_qp_init_attr attributes = {nullptr, cq, cq, srq, {64, 64, 2, 2, 64}, type, 0};
  return ibv_create_qp(pd, &attributes);
}

ibv_sge End::part(size_t offset, uint32_t length) const {
  return {reinterpret_cast<uintptr_t>(&memory[offset]), length, mr->lkey};
}

ibv_ah_attr End::route_to(const End& peer, int gid) const {
  ibv_ah_attr route{};
  route.is_global = route.port_num = 1;
  route.grh.sgid_index = gid;
  EXPECT_EQ(ibv_query_gid(peer.context, 1, gid, &route.grh.dgid), 0);
  return route;
}

void End::connect(const End& peer, ibv_qp_state last) const {
  ibv_qp_attr attr{};
  attr.port_num = 1;
  attr.qp_access_flags = kAccess;
  attr.qkey = kQkey;
  attr.path_mtu = IBV_MTU_512;
  attr.dest_qp_num = peer.qp->qp_num;
  attr.max_dest_rd_atomic = attr.max_rd_atomic = 2;
  attr.min_rnr_timer = 12;
  attr.ah_attr = route_to(peer);
  attr.timeout = 14;
  attr.retry_cnt = attr.rnr_retry = 7;

  int init = kInitMask;
  int rtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  int rts = IBV_QP_STATE | IBV_QP_SQ_PSN;
  if (qp->qp_type == IBV_QPT_RC) {
    rtr |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    rts |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  } else if (qp->qp_type == IBV_QPT_UD) {
    init ^= IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY;
    rtr = IBV_QP_STATE;
  }
  for (const auto& [state, mask] :
       {std::pair{IBV_QPS_INIT, init}, {IBV_QPS_RTR, rtr}, {IBV_QPS_RTS, rts}}) {
    attr.qp_state = state;
    if (state > last) break;
    ASSERT_EQ(ibv_modify_qp(qp, &attr, mask), 0);
  }
}

void End::receive(ibv_sge sge) const {
  ibv_recv_wr request = {sge.addr, nullptr, &sge, 1};
  ibv_recv_wr* bad = nullptr;
  ASSERT_EQ(qp->srq != nullptr ? ibv_post_srq_recv(qp->srq, &request, &bad)
                               : ibv_post_recv(qp, &request, &bad),
            0);
}

void End::post(ibv_send_wr request) const {
  ibv_send_wr* bad = nullptr;
  ASSERT_EQ(ibv_post_send(qp, &request, &bad), 0);
}

ibv_wc End::wait() const {
  ibv_wc completion{};
  completion.status = IBV_WC_FATAL_ERR;
  while (ibv_poll_cq(cq, 1, &completion) == 0) {
  }
  return completion;
}

void VerbsPair::connect() const {
  a.connect(b);
  b.connect(a);
}

ibv_send_wr VerbsPair::request(ibv_wr_opcode opcode, ibv_sge& local, size_t remote) const {
  ibv_send_wr wr{};
  wr.wr_id = opcode + 100;
  wr.sg_list = &local;
  wr.num_sge = 1;
  wr.opcode = opcode;
  wr.send_flags = IBV_SEND_SIGNALED;
  wr.wr.rdma = {b.part(remote, 0).addr, b.mr->rkey};
  return wr;
}

int main(int argc, char** argv) { return run_tests_under_simulator(kProfile, argc, argv); }

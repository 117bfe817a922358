// Writes a greeting from the first RDMA device into the memory of the second, with nothing but
// libibverbs. Run it with: hca-sim -- build/bin/rdma-write-example
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

enum { PORT = 1, IPV4_GID = 1, ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE };

struct end {
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    union ibv_gid gid;
    char buffer[64];
};

static void require(int holds, const char *action)
{
    if (!holds) {
        fprintf(stderr, "cannot %s\n", action);
        exit(EXIT_FAILURE);
    }
}

// The adapter frees all of this when the process ends.
static void open_end(struct end *end, struct ibv_device *device)
{
    struct ibv_context *context = ibv_open_device(device);
    require(context && !ibv_query_gid(context, PORT, IPV4_GID, &end->gid), "open a device");
    struct ibv_pd *pd = ibv_alloc_pd(context);
    end->cq = ibv_create_cq(context, 2, NULL, NULL, 0);
    require(pd && end->cq, "make a PD and a CQ");

    struct ibv_qp_init_attr init = {
        .send_cq = end->cq, .recv_cq = end->cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    end->mr = ibv_reg_mr(pd, end->buffer, sizeof(end->buffer), ACCESS);
    end->qp = ibv_create_qp(pd, &init);
    require(end->mr && end->qp, "make a region and a QP");
}

static void enter(struct ibv_qp *qp, enum ibv_qp_state state, struct ibv_qp_attr *attr, int mask)
{
    attr->qp_state = state;
    require(!ibv_modify_qp(qp, attr, IBV_QP_STATE | mask), "change the QP's state");
}

// Separate programs would trade the GID and QP number, and later the buffer's address and key.
static void connect_end(const struct end *end, const struct end *peer)
{
    struct ibv_qp_attr attr = {
        .port_num = PORT,
        .qp_access_flags = ACCESS,
        .ah_attr = {{.dgid = peer->gid, .sgid_index = IPV4_GID}, .is_global = 1, .port_num = PORT},
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer->qp->qp_num,
        .min_rnr_timer = 12,
        .timeout = 14,
        .retry_cnt = 7,
    };
    enter(end->qp, IBV_QPS_INIT, &attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    enter(end->qp, IBV_QPS_RTR, &attr,
          IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    enter(end->qp, IBV_QPS_RTS, &attr,
          IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
              IBV_QP_RNR_RETRY);
}

static struct ibv_wc await(struct ibv_cq *cq)
{
    struct ibv_wc completion;
    int count = 0;
    while (count == 0)
        count = ibv_poll_cq(cq, 1, &completion);
    require(count == 1 && completion.status == IBV_WC_SUCCESS, "complete a request");
    return completion;
}

int main(void)
{
    static struct end writer = {.buffer = "Hello over RDMA"}, target;
    struct ibv_device **devices = ibv_get_device_list(NULL);
    require(devices && devices[0] && devices[1], "find two devices");
    open_end(&writer, devices[0]);
    open_end(&target, devices[1]);
    connect_end(&writer, &target);
    connect_end(&target, &writer);

    // A WRITE with immediate data uses up a receive, which tells the target that it has arrived.
    struct ibv_recv_wr receive = {0}, *bad_receive;
    struct ibv_sge source = {(uintptr_t)writer.buffer, sizeof(writer.buffer), writer.mr->lkey};
    struct ibv_send_wr *bad_write, write = {.sg_list = &source, .num_sge = 1};
    write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    write.wr.rdma.remote_addr = (uintptr_t)target.buffer;
    write.wr.rdma.rkey = target.mr->rkey;
    require(!ibv_post_recv(target.qp, &receive, &bad_receive), "post a receive");
    require(!ibv_post_send(writer.qp, &write, &bad_write), "post a write");
    uint32_t bytes = await(target.cq).byte_len;
    printf("%s received %u bytes: %s\n", ibv_get_device_name(devices[1]), bytes, target.buffer);
    ibv_free_device_list(devices);
}

// Connects to a server as a sender, sends a message whose trailer claims a record that it lacks,
// and prints the server's answer.
#include <rdma/rdma_verbs.h>
#include <stdio.h>

#include "sw/rfdts/wire.h"

int main(int argc, char** argv) {
  static struct {
    struct wire_trailer trailer;
    struct wire_status status;
  } memory = {.trailer.records = 1};
  const struct wire_hello hello = {.magic = WIRE_MAGIC,
                                   .version = WIRE_VERSION,
                                   .method = RFDTS_SEND,
                                   .pack = 1,
                                   .record_bytes = 8,
                                   .slots = 2,
                                   .stream = 1};
  struct rdma_conn_param terms = {&hello, sizeof(hello), .retry_count = 7};
  struct ibv_qp_init_attr queues = {.cap = {1, 1, 1, 1, 0}};
  struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP}, *server;
  struct rdma_cm_id* id;
  struct ibv_wc completion;

  if (argc != 2 || rdma_getaddrinfo(argv[1], "7176", &hints, &server) ||
      rdma_create_ep(&id, server, NULL, &queues))
    return 1;
  struct ibv_mr* mr = rdma_reg_msgs(id, &memory, sizeof(memory));
  if (!mr || rdma_post_recv(id, NULL, &memory.status, sizeof(memory.status), mr) ||
      rdma_connect(id, &terms) ||
      rdma_post_send(id, NULL, &memory.trailer, sizeof(memory.trailer), mr, 0) ||
      rdma_get_recv_comp(id, &completion) != 1)
    return 1;
  fprintf(stderr, "verdict %d: %s\n", memory.status.verdict, memory.status.cause);
  rdma_dereg_mr(mr);
  rdma_destroy_ep(id);
  rdma_freeaddrinfo(server);
  return 0;
}

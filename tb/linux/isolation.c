// Runs in the guest, as a process that tries to reach past its own queues on hca0.
#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "sw/driver/hca_internal.h"
#include "sw/uverbs/uverbs.h"

#define REQUIRE(condition) require(condition, #condition, __LINE__)

struct context {
  struct link* link;
  struct hca_device* device;
};

static struct context own, other;

static void require(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "isolation.c:%d: not so: %s\n", line, condition);
  exit(EXIT_FAILURE);
}

static struct context open_hca0(void) {
  size_t count = 0;
  struct link_function* all = link_list_functions(&count);
  struct context context = {.link = count ? link_open(all) : NULL};
  free(all);
  REQUIRE(context.link && !link_open_driver(context.link, &context.device, NULL));
  return context;
}

static bool maps(size_t pages, off_t first) {
  void* mapped = mmap(NULL, pages * HCA_PAGE_BYTES, PROT_WRITE, MAP_SHARED, own.link->commands,
                      first * HCA_PAGE_BYTES);
  return mapped != MAP_FAILED && !munmap(mapped, pages * HCA_PAGE_BYTES);
}

static void maps_only_its_own_doorbell_page(void) {
  REQUIRE(hca_doorbell_page(own.device) != hca_doorbell_page(other.device));
  REQUIRE(maps(1, 0));
  REQUIRE(!maps(2, 0));
  REQUIRE(!maps(1, hca_doorbell_page(other.device)));
}

// Its ring is `offset` into one page, beyond which nothing is mapped.
static enum hca_status create_cq(struct context context, uint8_t log_size, size_t offset,
                                 uint32_t events) {
  char* pages = mmap(NULL, 2 * HCA_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, HCA_PAGE_BYTES, PROT_READ | PROT_WRITE);
  const struct hca_cq_args args = {(uintptr_t)pages + offset, log_size, .events = events};
  struct hca_created created;
  return run_command(
      context.link, 0,
      &(struct hca_call){HCA_COMMAND_OP_CREATE_CQ, .args = &args, .reply = &created});
}

static void cannot_name_anothers_event_queue(void) {
  struct hca_eq* queue = NULL;
  REQUIRE(!hca_create_eq(other.device, 8, 0, &queue));
  REQUIRE(create_cq(own, 7, 0, queue->cq.object.handle) == HCA_STATUS_BAD_HANDLE);
  REQUIRE(create_cq(other, 7, 0, queue->cq.object.handle) == HCA_STATUS_OK);
}

static void cannot_pass_its_memory_off_as_a_page_table(void) {
  REQUIRE(create_cq(own, 8, 0, 0) == HCA_STATUS_BAD_ADDRESS);
  REQUIRE(create_cq(own, 21, 0, 0) == HCA_STATUS_BAD_SIZE);
  REQUIRE(create_cq(own, 7, sizeof(struct hca_cqe), 0) == HCA_STATUS_BAD_ADDRESS);
}

// A QP in error answers a doorbell with a CQE. The command after it takes far longer than that.
static bool is_answered(struct hca_qp* qp, struct context through) {
  struct hca_qp_attributes attributes;
  struct hca_object alias = qp->object;
  alias.device = through.device;
  hca_ring_doorbell(&alias, HCA_DOORBELL_KIND_RECV, 1);
  REQUIRE(!hca_query_qp(qp, &attributes));
  return hca_cq_entry(qp->recv.cq, qp->recv.cq->consumed) != NULL;
}

static void cannot_ring_anothers_doorbell(void) {
  struct hca_qp_attributes change = {HCA_QP_CHANGE_STATE_MASK | HCA_QP_CHANGE_ACCESS_MASK,
                                     .state = HCA_QP_STATE_INIT};
  struct hca_completion completion;
  struct hca_pd* pd = NULL;
  struct hca_cq* cq = NULL;
  struct hca_qp* qp = NULL;
  REQUIRE(!hca_create_pd(other.device, &pd) && !hca_create_cq(other.device, 8, NULL, NULL, &cq));
  REQUIRE(!hca_create_qp(pd, &(struct hca_qp_config){cq, cq, .caps = {4, 4, 1, 1, 0}}, &qp));
  REQUIRE(!hca_modify_qp(qp, &change));
  change = (struct hca_qp_attributes){HCA_QP_CHANGE_STATE_MASK, .state = HCA_QP_STATE_ERROR};
  REQUIRE(!hca_modify_qp(qp, &change) && !hca_query_qp(qp, &change));
  hca_poll_cq(cq, &completion, 1);
  REQUIRE(!is_answered(qp, own));
  REQUIRE(is_answered(qp, other));
}

static bool changes_group(struct context context, uint32_t command, uint32_t qp, uint16_t lid) {
  struct ib_uverbs_attach_mcast request = {
      .gid = {0xff, 0x0e, [15] = 9}, .qp_handle = qp, .mlid = HCA_FIRST_GROUP_LID + lid};
  return !uverbs_write(context.link, command, &request, sizeof(request), NULL, 0);
}

// The kernel counts two groups where the adapter has one.
static void leaves_no_qp_behind_in_a_group_joined_under_two_lids(void) {
  struct context context = open_hca0();
  struct hca_pd* pd = NULL;
  struct hca_cq* cq = NULL;
  struct hca_qp* qp = NULL;
  REQUIRE(!hca_create_pd(context.device, &pd) &&
          !hca_create_cq(context.device, 8, NULL, NULL, &cq));
  REQUIRE(!hca_create_qp(
      pd, &(struct hca_qp_config){cq, cq, .caps = {4, 4, 1, 1, 0}, .service = HCA_SERVICE_UD},
      &qp));
  uint32_t handle = 0;  // The kernel's, of the context's only QP.
  while (!changes_group(context, IB_USER_VERBS_CMD_ATTACH_MCAST, handle, 0)) REQUIRE(++handle < 8);
  REQUIRE(changes_group(context, IB_USER_VERBS_CMD_ATTACH_MCAST, handle, 1));
  REQUIRE(changes_group(context, IB_USER_VERBS_CMD_DETACH_MCAST, handle, 0));
  REQUIRE(changes_group(context, IB_USER_VERBS_CMD_DETACH_MCAST, handle, 1));
  REQUIRE(!hca_destroy_qp(qp));
  link_close(context.link);
}

static void leaves_two_doorbell_pages_to_the_kernel(void) {
  const unsigned pages = hca_query_device(own.device)->doorbell_pages;
  unsigned contexts = 2;
  while (link_open(&own.link->function)) contexts++;
  REQUIRE(errno == ENOMEM && contexts == pages - 2);
}

int main(void) {
  own = open_hca0();
  other = open_hca0();
  maps_only_its_own_doorbell_page();
  cannot_name_anothers_event_queue();
  cannot_pass_its_memory_off_as_a_page_table();
  cannot_ring_anothers_doorbell();
  leaves_no_qp_behind_in_a_group_joined_under_two_lids();
  leaves_two_doorbell_pages_to_the_kernel();
  _Exit(EXIT_SUCCESS);  // With every context open, for the kernel to take down.
}

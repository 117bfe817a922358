// Streams numbers through the library by each method, and prints as JSON what it saw: how often the
// process allocated or registered memory in the middle of the stream, and how far the source got
// ahead of a handler that stalls.
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sw/rfdts/experiment.h"
#include "sw/rfdts/rfdts.h"

enum { SLOTS = 16, PACK = 2, STEADY_FROM = 64, STALL_AT = 128, STEADY_TO = 320, RECORDS = 384 };

static atomic_uint allocations, registrations;

// These stand in for the C library's in every library of the process.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
#define COUNTED(counter, type, name, real, parameters, arguments) \
  type real parameters;                                           \
  type name parameters {                                          \
    (counter)++;                                                  \
    return real arguments;                                        \
  }
#ifdef __SANITIZE_ADDRESS__  // It has an allocator of its own, which calls this.
void __sanitizer_malloc_hook(const volatile void* at, size_t bytes) {
  (void)at, (void)bytes;
  allocations++;
}
#else
COUNTED(allocations, void*, malloc, __libc_malloc, (size_t bytes), (bytes))
COUNTED(allocations, void*, calloc, __libc_calloc, (size_t count, size_t bytes), (count, bytes))
COUNTED(allocations, void*, realloc, __libc_realloc, (void* old, size_t bytes), (old, bytes))
COUNTED(allocations, void*, aligned_alloc, __libc_memalign, (size_t to, size_t bytes), (to, bytes))
#endif
COUNTED(allocations, void*, __wrap_mmap, __real_mmap,
        (void* at, size_t bytes, int rights, int flags, int file, off_t offset),
        (at, bytes, rights, flags, file, offset))
COUNTED(registrations, struct ibv_mr*, __wrap_ibv_reg_mr, __real_ibv_reg_mr,
        (struct ibv_pd * pd, void* at, size_t bytes, int access), (pd, at, bytes, access))
COUNTED(registrations, struct ibv_mr*, __wrap_ibv_reg_mr_iova2, __real_ibv_reg_mr_iova2,
        (struct ibv_pd * pd, void* at, size_t bytes, uint64_t iova, unsigned access),
        (pd, at, bytes, iova, access))
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

struct run {
  _Atomic uint64_t made;
  uint64_t taken, lead;
  unsigned allocations, registrations;
};

static const char* make(void* user, struct rfdts_batch* batch) {
  struct run* run = user;

  while (batch->count < batch->room) ((uint64_t*)batch->records)[batch->count++] = run->made++;
  batch->last = run->made == RECORDS;
  return NULL;
}

// Waits until the source has stood still for a while.
static void stall(struct run* run) {
  for (uint64_t before = 0; before != run->made; nap(200 * MILLISECOND)) before = run->made;
  run->lead = run->made - run->taken;
}

static const char* take(void* user, const struct rfdts_stream* stream, const void* records,
                        size_t count) {
  struct run* run = user;

  (void)stream;
  if (run->taken == STALL_AT) stall(run);
  if (run->taken == STEADY_FROM || run->taken == STEADY_TO) {
    run->allocations = allocations - run->allocations;
    run->registrations = registrations - run->registrations;
  }
  for (size_t i = 0; i < count; i++, run->taken++) {
    if (memcmp((const uint64_t*)records + i, &run->taken, sizeof(run->taken)) != 0)
      return "a record is out of order";
  }
  return NULL;
}

static void probe(const char* address, enum rfdts_method method, bool unpooled) {
  const struct rfdts_experiment experiment = {.unpooled = unpooled};
  char error[RFDTS_TEXT_BYTES];
  struct run run = {0};
  struct rfdts* server =
      rfdts_serve(&(struct rfdts_server){address, .user = &run, .take = take}, error);
  const struct rfdts_sender sending = {.address = address,
                                       .record_bytes = sizeof(uint64_t),
                                       .method = method,
                                       .pack = PACK,
                                       .slots = SLOTS,
                                       .tuning.experiment = &experiment,
                                       .user = &run,
                                       .source = make};
  struct rfdts* sender = server ? rfdts_send(&sending, error) : NULL;

  if (!sender || rfdts_wait(sender, -1) != RFDTS_DONE) {
    fprintf(stderr, "%s\n", sender ? rfdts_error(sender) : error);
    exit(EXIT_FAILURE);
  }
  rfdts_close(sender);
  rfdts_close(server);
  printf("{\"method\": \"%s\", \"pooled\": %d, \"taken\": %" PRIu64 ", \"lead\": %" PRIu64
         ", \"allocations\": %u, \"registrations\": %u}\n",
         rfdts_method_name(method), !unpooled, run.taken, run.lead, run.allocations,
         run.registrations);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (enum rfdts_method method = RFDTS_SEND; method <= RFDTS_READ; method++)
    probe(argv[1], method, false);
  probe(argv[1], RFDTS_SEND, true);
  return 0;
}

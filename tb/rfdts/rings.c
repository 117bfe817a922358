// Passes numbers through a ring, and tasks through the pool's queues, for ThreadSanitizer to watch.
// What they carry is in plain memory, which only the cursors order.
#include <stdio.h>
#include <sys/eventfd.h>

#include "sw/rfdts/experiment.h"
#include "sw/rfdts/pool.h"

enum { NUMBERS = 100000, PLACES = 8, WORKERS = 3, TASKS = 5, LOANS = 2000, STEPS = 4 };

static struct ring ring;
static uint64_t places[PLACES];

static void* produce(void* unused) {
  for (uint64_t head = 0; head < NUMBERS; ring_publish(&ring, ++head)) {
    while (head - ring_tail(&ring) == PLACES) sched_yield();
    places[head % PLACES] = head;
  }
  return unused;
}

static unsigned numbers_in_order(void) {
  pthread_t producer;
  unsigned good = 0;

  if (!rfdts_start_thread(&producer, produce, NULL)) return 0;
  for (uint64_t tail = 0; tail < NUMBERS; ring_release(&ring, ++tail)) {
    while (tail == ring_head(&ring)) sched_yield();
    good += places[tail % PLACES] == tail;
  }
  pthread_join(producer, NULL);
  return good;
}

struct counter {
  struct task task;
  unsigned steps;
};

static enum progress count(struct task* task, uint64_t now_ns) {
  (void)now_ns;
  return ++((struct counter*)task)->steps == STEPS ? PROGRESS_OVER : PROGRESS_SOME;
}

static unsigned tasks_done(void) {
  static const struct rfdts_experiment none;
  static struct counter counters[TASKS];
  const int bell = eventfd(0, 0);
  struct pool* pool =
      rfdts_pool_open(WORKERS, TASKS, &(struct rfdts_tuning){.experiment = &none}, bell);
  unsigned lent = 0, done = 0;

  for (; lent < TASKS; lent++) {
    counters[lent].task.step = count;
    rfdts_pool_lend(pool, &counters[lent].task);
  }
  for (unsigned collected = 0; collected < LOANS; sched_yield()) {
    struct counter* counter = (struct counter*)rfdts_pool_collect(pool);

    if (!counter) continue;
    collected++;
    done += counter->steps == STEPS;
    counter->steps = 0;
    if (lent++ < LOANS) rfdts_pool_lend(pool, &counter->task);
  }
  rfdts_pool_close(pool);
  return done;
}

int main(void) {
  printf("%u numbers, ", numbers_in_order());
  printf("%u tasks\n", tasks_done());
  return 0;
}

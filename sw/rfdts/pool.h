// Work pool: threads that poll connections. One control thread lends them tasks and takes them
// back, through lock-free queues.
#pragma once

#include <pthread.h>

#include "sw/rfdts/queue.h"
#include "sw/rfdts/rfdts.h"

enum progress { PROGRESS_NONE, PROGRESS_SOME, PROGRESS_OVER };

struct task {
    enum progress (*step)(struct task *task, uint64_t steady_ns); // A bounded turn.
    atomic_bool cancelled;                                        // Asks it to come to an end.
    struct task *next;
};

struct pool;

// Holds up to `tasks`, and adds 1 to the eventfd `bell` for each that is over. NULL on failure.
struct pool *rfdts_pool_open(unsigned threads, unsigned tasks, const struct rfdts_tuning *tuning,
                             int bell);
void rfdts_pool_lend(struct pool *pool, struct task *task);
struct task *rfdts_pool_collect(struct pool *pool); // One that is over, or NULL.
void rfdts_pool_close(struct pool *pool);           // Once all are collected.

// pthread_create for a thread that leaves signals to the program's own. False with errno set.
bool rfdts_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

#include "sw/rfdts/pool.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "sw/rfdts/experiment.h"

struct worker {
    struct queue lent, over;
    const struct pool *pool;
    struct meter meter;
    pthread_t thread;
    sem_t wanted;  // Posted with each task, and at the end.
    unsigned load; // The control thread's count of its tasks.
};

struct pool {
    struct rfdts_tuning tuning;
    int bell;
    atomic_bool closing;
    unsigned count;
    struct worker *workers;
    void **places;
};

bool rfdts_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return !error;
}

// Gives each task a turn, and says whether any had work.
static bool go_round(struct worker *worker, struct task **link)
{
    const uint64_t now_ns = steady_ns();
    bool worked = false;

    turn_begins(&worker->meter);
    for (struct task *task; (task = *link);) {
        const enum progress progress = task->step(task, now_ns);

        worked |= progress == PROGRESS_SOME;
        if (progress != PROGRESS_OVER) {
            link = &task->next;
            continue;
        }
        *link = task->next;
        queue_push(&worker->over, task);
        eventfd_write(worker->pool->bell, 1);
    }
    turn_ends(&worker->meter, worked);
    return worked;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct task *tasks = NULL;
    uint64_t idle_since = 0;

    while (!worker->pool->closing) {
        for (struct task *task; (task = queue_pop(&worker->lent)); tasks = task)
            task->next = tasks;
        if (!tasks) {
            sem_wait(&worker->wanted);
            idle_since = 0;
        } else if (go_round(worker, &tasks)) {
            idle_since = 0;
        } else {
            rest(&idle_since, worker->pool->tuning.spin_us * MICROSECOND);
        }
    }
    return NULL;
}

struct pool *rfdts_pool_open(unsigned threads, unsigned tasks, const struct rfdts_tuning *tuning,
                             int bell)
{
    struct pool *pool = calloc(1, sizeof(*pool));

    if (!pool)
        return NULL;
    pool->tuning = *tuning;
    pool->bell = bell;
    pool->workers = aligned_alloc(CACHE_LINE_BYTES, threads * sizeof(*pool->workers));
    pool->places = calloc((size_t)2 * threads * tasks, sizeof(*pool->places));
    while (pool->workers && pool->places && pool->count < threads) {
        struct worker *worker = &pool->workers[pool->count];
        void **places = &pool->places[2 * pool->count * tasks];

        *worker = (struct worker){.lent = {.places = places, .size = tasks},
                                  .over = {.places = places + tasks, .size = tasks},
                                  .pool = pool,
                                  .meter.cpu_ns = tuning->experiment->cpu_ns};
        sem_init(&worker->wanted, 0, 0);
        if (!rfdts_start_thread(&worker->thread, work, worker))
            break;
        pool->count++;
    }
    if (pool->count == threads)
        return pool;
    rfdts_pool_close(pool);
    return NULL;
}

void rfdts_pool_lend(struct pool *pool, struct task *task)
{
    struct worker *least = pool->workers;

    for (unsigned i = 1; i < pool->count; i++) {
        if (pool->workers[i].load < least->load)
            least = &pool->workers[i];
    }
    least->load++;
    queue_push(&least->lent, task);
    sem_post(&least->wanted);
}

struct task *rfdts_pool_collect(struct pool *pool)
{
    for (unsigned i = 0; i < pool->count; i++) {
        struct task *task = queue_pop(&pool->workers[i].over);

        if (task) {
            pool->workers[i].load--;
            return task;
        }
    }
    return NULL;
}

void rfdts_pool_close(struct pool *pool)
{
    pool->closing = true;
    for (unsigned i = 0; pool->workers && i < pool->count; i++) {
        sem_post(&pool->workers[i].wanted);
        pthread_join(pool->workers[i].thread, NULL);
        sem_destroy(&pool->workers[i].wanted);
    }
    free(pool->workers);
    free(pool->places);
    free(pool);
}

#include "sw/rfdts/acquisition.h"

#include <stdlib.h>
#include <sys/eventfd.h>

// Calls the source once, for the slot of message `head`.
static enum progress acquire(struct acquisition *acquisition, uint64_t head)
{
    struct rfdts *end = acquisition->end;
    const struct rfdts_sender *options = acquisition->options;
    struct rfdts_batch batch = {slot_at(&acquisition->slots, head), .room = options->pack};
    const char *failure = options->source(options->user, &batch);

    if (batch.count > options->pack) {
        failure = "the source gave more records than it had room for";
        batch.count = 0;
    }
    if (failure)
        rfdts_explain(acquisition->failure, "%s", *failure ? failure : "the source has failed");
    acquisition->ended = batch.last && !failure;

    const uint64_t position = atomic_load_explicit(&end->acquired, memory_order_relaxed);
    const bool is_new = batch.count && position + batch.count > acquisition->wanted;

    atomic_store_explicit(&end->acquired, position + batch.count, memory_order_release);
    if (batch.dropped)
        end->dropped += batch.dropped;
    if (is_new || batch.dropped || acquisition->ended) {
        *message_at(acquisition, head) =
            (struct message){position, stamp_ns(), batch.count, acquisition->ended};
        ring_publish(&acquisition->ring, head + 1);
    }
    if (failure || batch.last)
        return PROGRESS_OVER;
    return batch.count || batch.dropped ? PROGRESS_SOME : PROGRESS_NONE;
}

static void *run(void *argument)
{
    struct acquisition *acquisition = argument;
    struct rfdts *end = acquisition->end;
    enum progress progress = PROGRESS_NONE;
    struct meter meter = {.cpu_ns = end->tuning.experiment->cpu_ns};
    uint64_t idle_since = 0;

    while (progress != PROGRESS_OVER && !end->stopping && end->outcome == RFDTS_RUNNING) {
        const uint64_t head = ring_head(&acquisition->ring);
        const bool is_full = head - ring_tail(&acquisition->ring) == acquisition->slots.count;

        turn_begins(&meter);
        progress = is_full ? PROGRESS_NONE : acquire(acquisition, head);
        turn_ends(&meter, progress == PROGRESS_SOME);
        if (progress == PROGRESS_NONE)
            rest(&idle_since, end->tuning.spin_us * MICROSECOND);
        else
            idle_since = 0;
    }
    acquisition->over = true;
    eventfd_write(end->bell, 1);
    return NULL;
}

bool rfdts_acquisition_open(struct acquisition *acquisition, const struct wire_hello *hello)
{
    const unsigned misalignment = acquisition->end->tuning.experiment->misalignment;

    acquisition->messages = calloc(hello->slots, sizeof(*acquisition->messages));
    acquisition->started = acquisition->messages &&
                           rfdts_slots_open(&acquisition->slots, hello, misalignment) &&
                           rfdts_start_thread(&acquisition->thread, run, acquisition);
    return acquisition->started;
}

void rfdts_acquisition_join(struct acquisition *acquisition)
{
    if (acquisition->started)
        pthread_join(acquisition->thread, NULL);
    acquisition->started = false;
}

void rfdts_acquisition_close(struct acquisition *acquisition)
{
    rfdts_acquisition_join(acquisition);
    rfdts_slots_close(&acquisition->slots);
    free(acquisition->messages);
}

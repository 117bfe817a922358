// Queue: lock-free rings between one producing thread and one consuming thread.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { CACHE_LINE_BYTES = 64 };

// The cursors of a ring whose places are kept elsewhere. They count for ever, and item n is in
// place n % size.
struct ring {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t head; // Items published.
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t tail; // Items released.
};

static inline uint64_t ring_head(const struct ring *ring)
{
    return atomic_load_explicit(&ring->head, memory_order_acquire);
}

static inline uint64_t ring_tail(const struct ring *ring)
{
    return atomic_load_explicit(&ring->tail, memory_order_acquire);
}

// For the producer, once it has filled the places before `head`.
static inline void ring_publish(struct ring *ring, uint64_t head)
{
    atomic_store_explicit(&ring->head, head, memory_order_release);
}

// For the consumer, once it has done with those before `tail`.
static inline void ring_release(struct ring *ring, uint64_t tail)
{
    atomic_store_explicit(&ring->tail, tail, memory_order_release);
}

// A ring of pointers. Give it `size` places, and zero the rest.
struct queue {
    struct ring ring;
    void **places;
    uint32_t size;
};

static inline bool queue_push(struct queue *queue, void *item)
{
    const uint64_t head = ring_head(&queue->ring);

    if (head - ring_tail(&queue->ring) == queue->size)
        return false;
    queue->places[head % queue->size] = item;
    ring_publish(&queue->ring, head + 1);
    return true;
}

// NULL if it is empty.
static inline void *queue_pop(struct queue *queue)
{
    const uint64_t tail = ring_tail(&queue->ring);

    if (tail == ring_head(&queue->ring))
        return 0;
    void *item = queue->places[tail % queue->size];
    ring_release(&queue->ring, tail + 1);
    return item;
}

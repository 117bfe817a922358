// Control: what a sender and a server have in common. Each is a control thread, which makes and
// ends connections, and a pool, which moves their records.
#pragma once

#include <rdma/rdma_cma.h>

#include "sw/rfdts/control_latency.h"
#include "sw/rfdts/experiment.h"
#include "sw/rfdts/pool.h"

#define DEFAULT_METHOD RFDTS_WRITE_IMM // As quick as any in `rfdts bench`, and safe on any adapter.
#define GRACE_NS (10 * SECOND)         // For the last messages, at an end.

// The first member of a sender and of a server.
struct rfdts {
    void (*run)(struct rfdts *end);     // The control thread's work.
    void (*release)(struct rfdts *end); // Frees what the sender or server adds.
    void (*notice)(void *user, const char *text);
    void *user;
    struct rfdts_tuning tuning;

    struct rdma_event_channel *events;
    struct pool *pool;
    int bell, finished; // Eventfds: for the control thread, and for rfdts_wait.
    pthread_t thread;
    bool started;

    atomic_bool stopping, failing;
    _Atomic(enum rfdts_outcome) outcome; // Once it is decided, the threads wind up.
    char error[RFDTS_TEXT_BYTES];

    _Atomic uint64_t records, bytes, acquired, dropped, lost;
    atomic_uint connected, connections;
    struct histogram latency;
};

// Gives `bytes` of zeros that start with a struct rfdts. NULL with `error` set on failure.
struct rfdts *rfdts_end_open(size_t bytes, const struct rfdts_tuning *tuning, unsigned workers,
                             unsigned tasks, char *error);
// Starts the control thread if `ready`. On any failure, it frees the end and gives NULL.
struct rfdts *rfdts_end_start(struct rfdts *end, bool ready, char *error);

// From any thread. The first decision stands, unless the end then fails in winding up.
void rfdts_decide(struct rfdts *end, enum rfdts_outcome outcome);
void rfdts_fail(struct rfdts *end, const char *format, ...) __attribute__((format(printf, 2, 3)));
void rfdts_notice(struct rfdts *end, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Writes RFDTS_TEXT_BYTES at most, and gives false.
bool rfdts_explain(char *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

// A copy of an event, which has been acknowledged.
struct event {
    enum rdma_cm_event_type type;
    int status;
    struct rdma_cm_id *id;
    uint8_t read_depth;
    uint8_t data[UINT8_MAX + 1]; // Private data, and then zeros.
};

// Waits for the next one. False after the time, or if the bell has rung.
bool rfdts_next_event(struct rfdts *end, int milliseconds, struct event *event);

// Takes HOST, HOST:PORT or [IPV6]:PORT. False with `error` set.
bool rfdts_parse_address(const char *text, uint16_t default_port, struct sockaddr_storage *address,
                         char *error);
void rfdts_print_address(const struct sockaddr *address, char *text, size_t bytes);

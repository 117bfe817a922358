// RFDTS streams fixed-size records from senders to a server over RDMA, once and in order.
// Link with -lrfdts -lrdmacm -libverbs -pthread. docs/rfdts.md is the manual.
//
// Zero the options that you do not set: 0 and NULL choose defaults. Callbacks run on the library's
// threads. One that can fail returns NULL, or else the cause, which is copied at once.
#ifndef RFDTS_H
#define RFDTS_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    RFDTS_PORT = 7176,
    RFDTS_TEXT_BYTES = 256,
    RFDTS_MAX_MESSAGE_BYTES = 1 << 20, // Of records.
    RFDTS_MAX_SLOTS = 4096,
    RFDTS_MAX_RING_BYTES = 1 << 26, // Slots times their size.
    RFDTS_MAX_CLIENTS = 4096,
    RFDTS_MAX_WORKERS = 64,
};

enum rfdts_method { RFDTS_DEFAULT, RFDTS_SEND, RFDTS_WRITE_IMM, RFDTS_WRITE_POLL, RFDTS_READ };
enum rfdts_format { RFDTS_RAW, RFDTS_BPM, RFDTS_BPM_COUNTS }; // From 128 to 255, your own.

const char *rfdts_method_name(enum rfdts_method method); // As `rfdts send --method` takes it.

struct rfdts_bpm {
    uint32_t source, zero;
    uint64_t sequence, time_ns;
    double a, b, c, d;
};

struct rfdts_bpm_counts {      // As hardware makes them.
    uint64_t channel_sequence; // The low 16 bits are added to the stream's `source`.
    uint64_t time_ns;
    int32_t a, b, c, d;
};

struct rfdts_tuning {
    unsigned batch;       // The most requests in one post: 1 to 256, by default 32.
    unsigned spin_us;     // A thread with nothing to do polls this long before it naps: 200.
    unsigned ack_timeout; // A sender's, as 4.096 us times 2 to this power: 1 to 31, by default 17.
    const struct rfdts_experiment *experiment; // For `rfdts bench`.
};

// Sending

struct rfdts_batch {
    void *records; // In the memory that they are sent from.
    size_t room;
    size_t count;     // The source sets these three, which start as zero.
    uint64_t dropped; // Records that it has had to drop since its last call.
    bool last;
};

struct rfdts_sender {
    const char *address; // HOST, HOST:PORT or [IPV6]:PORT.
    const char *local;   // The address to send from.
    uint32_t record_bytes;
    enum rfdts_format format;
    enum rfdts_method method;
    unsigned pack;  // The most records in a message, up to 65,535: by default 4 KiB of them.
    unsigned slots; // Messages that may be under way: a power of two from 2.
    // Names a source that gives the same records each time, such as a file. What a killed sender
    // of that name has delivered is then skipped.
    uint64_t stream;
    unsigned wait_seconds; // Gives up after this long without a server; by default never.
    bool outlast_failure;  // Waits for another server when its own has failed.
    struct rfdts_tuning tuning;

    void *user;
    // Gives the records that are ready, or none. rfdts_stop waits for it to return.
    const char *(*source)(void *user, struct rfdts_batch *batch);
    void (*notice)(void *user, const char *text); // Of connections, for a log.
};

// Serving

struct rfdts_bookmark { // How far a stream has come.
    uint64_t stream;
    uint64_t position; // Its records so far, lost ones included.
    uint32_t run;      // Of the sender.
    bool ended;
};

struct rfdts_stream {
    struct rfdts_bookmark mark; // In `take`, as it will be after the call.
    uint32_t record_bytes;
    enum rfdts_format format;
    uint32_t source;
    uint64_t dropped; // By its source, since that began.
    char peer[64];
};

struct rfdts_server {
    const char *address;                    // As above. 0.0.0.0 or :: is every device.
    unsigned max_clients;                   // By default 256.
    unsigned workers;                       // By default 1. Each stream stays with one of them.
    uint64_t record_limit;                  // After this many records, stops its senders and ends.
    const struct rfdts_bookmark *bookmarks; // Of an earlier server, oldest first.
    size_t bookmark_count;
    struct rfdts_tuning tuning;

    void *user;
    const char *(*admit)(void *user, const struct rfdts_stream *stream); // Optional, like `commit`.
    // `records` last until it returns. While it runs, its sender gets no more credit. `count` is 0
    // if only `dropped` or `mark.ended` is new. A failure here or in `commit` ends the server.
    const char *(*take)(void *user, const struct rfdts_stream *stream, const void *records,
                        size_t count);
    // Makes all that was taken safe. Only then are senders told that they may forget it.
    const char *(*commit)(void *user);
    void (*notice)(void *user, const char *text);
};

// Either end

struct rfdts;

enum rfdts_outcome {
    RFDTS_RUNNING,
    RFDTS_DONE,    // The server has all of the source's records, or has reached its limit.
    RFDTS_STOPPED, // By rfdts_stop.
    RFDTS_CUT_OFF, // The server has reached its limit, and the source has more.
    RFDTS_FAILED,
};

struct rfdts_latency { // From a message's records being ready to `take`, by both ends' CLOCK_TAI.
    uint64_t samples, p50_ns, p99_ns, p999_ns, max_ns; // Rounded up by at most 1.6%.
};

struct rfdts_status {
    uint64_t records, bytes;         // That a server has taken, or that a sender has had committed.
    uint64_t pending;                // A sender's others.
    uint64_t dropped;                // By sources.
    uint64_t lost;                   // With an earlier connection or server.
    unsigned connected, connections; // Now, and ever.
    struct rfdts_latency latency, recent; // A server's: ever, and since the last rfdts_status.
};

// Whether the options make sense, without a device. If not, `error` says why.
bool rfdts_check_sender(const struct rfdts_sender *sender, char error[RFDTS_TEXT_BYTES]);
bool rfdts_check_server(const struct rfdts_server *server, char error[RFDTS_TEXT_BYTES]);

// These start the threads and return, or give NULL and the cause. The options are copied.
struct rfdts *rfdts_send(const struct rfdts_sender *sender, char error[RFDTS_TEXT_BYTES]);
struct rfdts *rfdts_serve(const struct rfdts_server *server, char error[RFDTS_TEXT_BYTES]);

enum rfdts_outcome rfdts_wait(struct rfdts *end, int milliseconds); // -1 waits until it is over.
const char *rfdts_error(const struct rfdts *end);                   // After RFDTS_FAILED.
void rfdts_status(struct rfdts *end, struct rfdts_status *status);  // One caller at a time.
// Safe in a signal handler. A sender first delivers what it holds, for up to 10 s.
void rfdts_stop(struct rfdts *end);
void rfdts_close(struct rfdts *end); // Stops it, waits and frees it.

#ifdef __cplusplus
}
#endif
#endif

// The handler of `rfdts serve`: adds records to a recording, and reports gaps in their sequences.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "sw/rfdts/command/ledger.h"
#include "sw/rfdts/command/recording.h"

enum { RECORDER_BOOKMARKS = 8192 };

struct recorder { // Starts as zero.
    // What an existing file held.
    struct rfdts_bookmark bookmarks[RECORDER_BOOKMARKS];
    size_t bookmark_count;
    uint64_t
        earlier_records; // Of an unfinished run with the same limit, which this one goes on with.

    _Atomic uint64_t missing, gaps, setbacks; // In this process.
    char failure[RFDTS_TEXT_BYTES];

    const char *path;
    int file;
    bool is_regular, is_new;
    uint64_t file_bytes, stored;
    pthread_mutex_t lock;
    struct ledger ledger;
    uint64_t reports, reports_second;
    bool is_overfull;

    size_t used, block_at; // Of the buffer. The open block's header is written when it is closed.
    struct block block;
    bool has_block;
    uint64_t buffered;
    uint8_t buffer[sizeof(struct block) + MAX_BLOCK_BYTES];
};

// Makes the file, or reads it through to add to it. False with `failure` set, and the file
// unharmed.
bool recorder_open(struct recorder *recorder, const char *path, uint64_t limit);
void recorder_abandon(struct recorder *recorder); // Before any commit.
bool recorder_close(struct recorder *recorder, bool run_has_ended);

// A server's callbacks.
const char *recorder_admit(void *recorder, const struct rfdts_stream *stream);
const char *recorder_take(void *recorder, const struct rfdts_stream *stream, const void *records,
                          size_t count);
const char *recorder_commit(void *recorder);

// For recorder_open: reads the file, and cuts off a last block that was never finished.
bool recorder_recover(struct recorder *recorder, uint64_t limit, bool *goes_on);
bool recorder_fail(struct recorder *recorder, const char *action); // With errno's cause.

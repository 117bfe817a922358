// The protocol, version 1. It is little-endian, and this header is freestanding, for the board.
//
// A sender connects with a hello, and gets a welcome or a refusal. Each end then has a ring of
// slots, and message n goes into the server's slot (first_slot + n) % slots. It holds whole records
// and then a trailer. The server answers with a status now and then, which frees slots.
//
//   SEND        into a receive for that slot
//   WRITE_IMM   to the slot's start, with the message's length as the immediate
//   WRITE_POLL  so that it ends with the slot's last byte, which the server watches
//   READ        an empty SEND announces a run of messages of one length, which the server reads
#ifndef RFDTS_WIRE_H
#define RFDTS_WIRE_H
#include "rfdts.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are sent as they are in memory");

enum {
    WIRE_MAGIC = 0xd75f,
    WIRE_VERSION = 1,
    WIRE_SLOT_ALIGNMENT = 64,
    WIRE_RUN_SHIFT = 21, // An announcement's immediate has the length below this bit.
    WIRE_MAX_RUN = 2047,
    WIRE_STATUSES = 4, // That may be under way.
};

struct wire_hello {
    uint16_t magic;
    uint8_t version, method, format, source;
    uint16_t pack;
    uint32_t record_bytes;
    uint16_t slots, first_slot;
    uint64_t stream;
    uint64_t position; // Of the oldest record that the sender still holds.
    uint64_t dropped;
    uint64_t address; // Of its own ring, for READ.
    uint32_t key;
    uint32_t run;
};

struct wire_welcome {
    uint16_t magic, version;
    uint32_t key;
    uint64_t address;
    uint64_t position; // The record to start with. It is not before the hello's.
};

struct wire_refusal {
    uint16_t magic;
    uint8_t version;
    uint8_t for_now; // Worth another try.
    char cause[124];
};

struct wire_trailer {
    uint64_t ready_ns; // By CLOCK_TAI, or 0.
    uint32_t dropped;  // The low half of the source's count.
    uint16_t records;
    uint8_t ends; // The stream.
    uint8_t lap;  // wire_lap()
};

enum wire_verdict { WIRE_GO_ON, WIRE_ENOUGH, WIRE_FAILED, WIRE_MALFORMED };

struct wire_status {
    uint64_t messages; // Of this connection, committed,
    uint64_t position; // and the stream's after them.
    uint8_t verdict;
    char cause[111]; // Sent only with the last two verdicts.
};

_Static_assert(sizeof(struct wire_hello) == 56, "all the private data that rdma_cm has room for");

static inline uint64_t wire_slot_bytes(uint32_t record_bytes, uint32_t pack)
{
    const uint64_t bytes = (uint64_t)record_bytes * pack + sizeof(struct wire_trailer);
    return (bytes + WIRE_SLOT_ALIGNMENT - 1) & -(uint64_t)WIRE_SLOT_ALIGNMENT;
}

// Of message `first_slot + n`. It differs from that of the slot's last message, and from zero.
static inline uint8_t wire_lap(uint64_t number, uint32_t slots)
{
    return number & slots ? 2 : 1;
}

#endif

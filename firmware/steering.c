#include "steering.h"

#include "hw.h"

enum {
    HEADS = PROFILE_STEERING_ENTRIES / HCA_STEERING_ENTRIES_PER_HEAD,
    WILDCARDS = PROFILE_STEERING_ENTRIES, // Stands for the head of that chain, in table RAW.
};

// Firmware cannot read the table, so it keeps the links. The heads are apart, to start as zero.
static NOINIT uint16_t heads[HEADS];
static NOINIT struct entry {
    uint16_t next; // In its chain, or among the free ones.
    uint16_t qp;
    uint16_t head; // For a wildcard, HEADS.
} entries[PROFILE_STEERING_ENTRIES];

static uint32_t touched, taken;           // How many entries have ever been used, and are now.
static uint16_t oldest_free, newest_free; // The hardware asks that the oldest be used first.

static uint16_t first_wildcard;
static bool raw_wanted;

static bool is_wildcards(uint32_t index)
{
    return PROFILE_RAW_FRAME_BYTES && index == WILDCARDS;
}

static uint16_t *link_of(uint32_t index)
{
    if (is_wildcards(index))
        return &first_wildcard;
    return index < HEADS ? &heads[index] : &entries[index].next;
}

void steering_want_raw(bool wanted)
{
    const struct hca_raw_reception reception = {.wildcards = first_wildcard, .wanted = wanted};
    raw_wanted = wanted;
    hw_table_write(HCA_TABLE_ID_RAW, 0, &reception, sizeof reception);
}

// Makes what leads to `from` in a chain lead to `to`.
static void relink(uint32_t head, uint32_t from, uint32_t to)
{
    uint32_t index = PROFILE_RAW_FRAME_BYTES && head == HEADS ? WILDCARDS : head;
    while (*link_of(index) != from)
        index = *link_of(index);
    *link_of(index) = to;
    if (is_wildcards(index)) {
        steering_want_raw(raw_wanted);
        return;
    }
    struct hca_steering_entry entry = {.next = to, .qp = index < HEADS ? 0 : entries[index].qp};
    hw_table_write(HCA_TABLE_ID_STEERING, index, &entry, sizeof(uint32_t));
}

bool steering_has_room(uint32_t count)
{
    return HEADS + taken + count <= PROFILE_STEERING_ENTRIES;
}

static uint16_t append(uint32_t head, struct ip ip, uint32_t qp)
{
    uint32_t index = oldest_free;
    if (HEADS + touched < PROFILE_STEERING_ENTRIES)
        index = HEADS + touched++;
    else
        oldest_free = entries[index].next;
    taken++;

    entries[index] = (struct entry){.qp = qp, .head = head};
    struct hca_steering_entry entry = {.qp = qp, .ip_low = ip_low(ip), .ip_high = ip_high(ip)};
    hw_table_write(HCA_TABLE_ID_STEERING, index, &entry, sizeof entry);
    relink(head, 0, index);
    return index;
}

uint16_t steering_add(struct ip ip, uint32_t qp)
{
    uint32_t last = ip_last(ip);
    return append((last ^ last >> 8 ^ last >> 16 ^ last >> 24) % HEADS, ip, qp);
}

uint16_t steering_add_wildcard(bool takes_all, uint32_t qp)
{
    return append(HEADS, ip_make(0, 0, 0, takes_all), qp);
}

void steering_remove(uint32_t entry)
{
    relink(entries[entry].head, entry, entries[entry].next);
    entries[entry].next = 0;
    *(oldest_free ? &entries[newest_free].next : &oldest_free) = entry;
    newest_free = entry;
    taken--;
}

uint32_t steering_qp(uint32_t entry)
{
    return entries[entry].qp;
}

void steering_start(void)
{
    for (uint32_t head = 0; head < HEADS; head++)
        heads[head] = 0;
}

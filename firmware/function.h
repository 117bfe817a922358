// What firmware keeps for each function, and its doorbell pages.
#ifndef FIRMWARE_FUNCTION_H
#define FIRMWARE_FUNCTION_H
#include "hw.h"
#include "neighbour.h"
#include "sku.h"

enum { FUNCTION_PF = 0, FUNCTION_COUNT = SKU_VFS + 1 };

enum object_kind {
    OBJECT_FREE,
    OBJECT_PD,
    OBJECT_MR,
    OBJECT_CQ,
    OBJECT_QP,
    OBJECT_SRQ,
    OBJECT_ADDRESS,
    OBJECT_MEMBER,
    OBJECT_KIND_COUNT,
};

struct function {
    uint32_t number;
    struct object *objects; // Newest first, so each comes before all that it uses.
    uint32_t open_pages;    // Of a VF, a bit each.
    struct neighbours neighbours;
    uint16_t qp1_steering[USABLE_GIDS]; // Entries of table STEERING, or 0.
    uint16_t held[OBJECT_KIND_COUNT];   // Objects of each kind.
#if PROFILE_RAW_FRAME_BYTES
    uint16_t host_stacks[USABLE_GIDS]; // Raw QPs whose owners answer for each GID.
    uint16_t raw_filters;              // Entries of table STEERING that its raw QPs have.
#endif
    uint8_t management_qps; // Bit N: it has QP N.
};

// A function has no record from its reset until function_get. function_find gives NULL meanwhile,
// and for one that the SKU lacks: the host may have enumerated another SKU before a crash.
struct function *function_get(uint32_t number);
struct function *function_find(uint32_t number);
void function_reset(struct function *function);
void function_evict(uint32_t number); // The same, and it loses its mailbox and any command too.

uint32_t function_vectors(const struct function *function);
uint32_t function_pages(const struct function *function);
bool function_open_page(struct function *function, uint32_t *page);
bool function_page_is_open(struct function *function, uint32_t page);
void function_close_page(struct function *function, uint32_t page); // Destroys its objects.

#endif

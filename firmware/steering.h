// Table STEERING, which leads datagrams for QP1 or a group from their IP address to a QP, and raw
// frames from their MAC address.
#ifndef FIRMWARE_STEERING_H
#define FIRMWARE_STEERING_H
#include "ip.h"

// Before any other call. It takes long enough to be kept until after the adapter is ready.
void steering_start(void);

bool steering_has_room(uint32_t entries);

// Needs room, and gives an entry, which is never 0. `qp` is an index.
uint16_t steering_add(struct ip ip, uint32_t qp);
// The same for all raw frames, or for all of them that are to groups.
uint16_t steering_add_wildcard(bool takes_all, uint32_t qp);
void steering_remove(uint32_t entry);
uint32_t steering_qp(uint32_t entry);

void steering_want_raw(bool wanted);

#endif

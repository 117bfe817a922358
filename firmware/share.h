// Each function's weight, rate cap and quotas, and the port's flow control.
#ifndef FIRMWARE_SHARE_H
#define FIRMWARE_SHARE_H
#include "function.h"

void share_start(void); // Once the tables are ready. Also after the PF's MAC address has changed.

// Of objects of a kind: UINT32_MAX where none has been set.
uint32_t share_quota(uint32_t function, enum object_kind kind);

bool share_may_spoof(uint32_t function); // The PF always may.
bool share_vfs_choose_ips(void);

uint32_t share_link_megabits(void);

// For tables SHARE and QP. 0 gives 0.
uint32_t share_period(uint32_t megabits);

#endif

// Runs the rate law for each QP that CNPs come for. Only with PROFILE_HAS_CONGESTION_CONTROL.
#ifndef FIRMWARE_CONGESTION_H
#define FIRMWARE_CONGESTION_H
#include <stdint.h>

void congestion_serve(void);
void congestion_forget(uint32_t qp); // For a new or reset QP, by its index: it has no limit.

#endif

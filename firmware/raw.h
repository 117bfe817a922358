// Which Ethernet frames reach a raw QP. Without raw queues, only the last call may be made.
#ifndef FIRMWARE_RAW_H
#define FIRMWARE_RAW_H
#include "object.h"

// For a new or reset QP, before the others.
void raw_start(const struct object *qp);

// `filter` is a set of HCA_RAW_FILTER_*_MASK.
enum hca_status raw_check(const struct object *qp, uint32_t filter);

// Lets the QP send and receive, or changes its filter. If this fails, nothing has changed.
enum hca_status raw_open(const struct object *qp, uint32_t filter);
void raw_close(const struct object *qp);

// Turns the `gid` of a command into the group's address in table STEERING. False if it is no group.
bool raw_read_group(const uint8_t gid[IP_BYTES], struct ip *key);

// Whether a host answers for this address of the function, so that firmware must not.
bool raw_host_answers(uint32_t function, struct ip ip);

#endif

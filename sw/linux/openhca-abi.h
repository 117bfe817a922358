/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What the driver adds to the commands of ib_uverbs, for the verbs library.
 *
 * A context is one doorbell page, which mmap() gives at offset 0. The process keeps its own rings,
 * event queues included; the kernel pins them, and never reads them. Members that are not
 * described are those of the same name in commands.rdl.
 */
#ifndef OPENHCA_ABI_H
#define OPENHCA_ABI_H

#include <linux/types.h>

#include "hca_regs.h"

#define OPENHCA_DRIVER_NAME "openhca"
#define OPENHCA_ABI_VERSION 1

struct openhca_open_context {
	__s32 interrupts; /* An eventfd, signalled for the context's vector, which others share. */
	__u32 reserved;
};

struct openhca_context_info {
	__u32 page;
	__u32 reserved;
	__u8 device[128]; /* A struct hca_device_info. */
};

/* For CREATE_CQ, CREATE_QP and CREATE_SRQ. */
struct openhca_create_queue {
	__aligned_u64 ring; /* Its address, on a page boundary. */
	__u32 events;
	__u32 target; /* Of a CQ whose notices go to an event queue. */
	__u8 notice;
	__u8 log_size; /* Of a CQ, an SRQ or a send ring. */
	__u8 rq_log_size;
	__u8 log_blocks; /* Of an SRQ or a receive ring. */
	__u32 reserved;
};

/* Follows the response to whatever makes an object, and to EX_MODIFY_QP, even if that fails. */
struct openhca_result {
	__u32 handle; /* The adapter's. */
	__u32 status; /* An enum hca_status, or 0 if the adapter was not the one to refuse. */
};

#endif

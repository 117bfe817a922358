// Firmware's only way to the hardware of mcu.rdl. Calls that wait do so asleep, and config
// accesses are served meanwhile.
#ifndef FIRMWARE_HW_H
#define FIRMWARE_HW_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hca_regs.h"
#include "profile.h"

// Boot does not clear such a variable: its owner initialises each part before first use.
#define NOINIT __attribute__((section(".noinit")))

#define HW_EVENT(name) (1u << HCA_MCU_EVENT_##name)
enum { HW_DMA_MAX_BYTES = HCA_MCU_DMA_MAX_BLOCKS * HCA_MCU_DMA_BLOCK_BYTES };

// Returns those of `events` that are pending, once there is one.
uint32_t hw_wait(uint32_t events);

uint32_t hw_node(void);
uint32_t hw_entropy(void);
uint32_t hw_ticks(void);       // Of 1,024 ns, wrapping.
void hw_alarm(uint32_t ticks); // From now; 0 cancels it.
uint64_t hw_counter(uint32_t index);
uint32_t hw_port(uint32_t select); // A word of the InfiniBand port's status or counters.

struct hca_mcu_congestion hw_congestion(void); // Takes the QP of the oldest CNP.
void hw_congestion_timer(uint32_t ticks);      // From now; 0 stops it.

uint32_t hw_reset_function(void);
void hw_reset_done(void);

uint32_t hw_mailbox_next(void); // Takes a function from the queue.
uint64_t hw_mailbox_address(uint32_t function);
void hw_mailbox_forget(uint32_t function); // Zeroes address and status; `busy` stays.
void hw_mailbox_finish(uint32_t function, enum hca_status status);

// Writes the first `bytes` of an entry, word 0 last.
void hw_table_write(enum hca_table_id table, uint32_t index, const void *entry, size_t bytes);
void hw_table_write_word(enum hca_table_id table, uint32_t index, uint32_t word, uint32_t value);
void hw_table_invalidate(enum hca_table_id table, uint32_t index);
struct hca_qp_status hw_control(enum hca_control_op op, uint32_t index, uint32_t argument);

// Up to HW_DMA_MAX_BYTES within one host page. `address` is a multiple of HCA_MCU_DMA_BLOCK_BYTES
// and `bytes` is rounded up to one; `data` is word-aligned.
bool hw_dma_read(uint32_t function, uint64_t address, void *data, size_t bytes);
void hw_dma_write(uint32_t function, uint64_t address, const void *data, size_t bytes);

// Takes the waiting frame and returns its length, or `room` if it is cut there. `frame` is
// word-aligned and `room` whole words. A VLAN tag is not part of it; `vlan` is 0 for none.
size_t hw_frame_receive(void *frame, size_t room, uint32_t *vlan);
void hw_frame_send(const void *frame, size_t bytes, uint32_t vlan);

#endif

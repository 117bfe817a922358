// Management datagrams for the two agents, and the packets around them. Fields are big-endian.
#ifndef FIRMWARE_MAD_H
#define FIRMWARE_MAD_H
#include <stdbool.h>

#include "wire_number.h"

enum { MAD_CLASS_SUBNET = 0x01, MAD_CLASS_PERFORMANCE = 0x04, MAD_CLASS_DIRECTED = 0x81 };
enum { MAD_GET = 1, MAD_SET = 2, MAD_TRAP = 5, MAD_TRAP_REPRESS = 7, MAD_GET_RESPONSE = 0x81 };

enum mad_status {
    MAD_OK = 0,
    MAD_BAD_VERSION = 0x04,
    MAD_BAD_METHOD = 0x08,
    MAD_BAD_ATTRIBUTE = 0x0c, // Or not with that method.
    MAD_BAD_VALUE = 0x1c,
    MAD_SILENCE = 0xff, // Not for the wire: no response is sent.
};

struct mad {
    uint8_t base_version, mgmt_class, class_version, method;
    uint8_t status[2];
    uint8_t hop_pointer, hop_count; // Of a directed route, like the LIDs and paths.
    uint8_t transaction[8];
    uint8_t attribute[2], reserved[2], modifier[4];
    uint8_t m_key[8]; // Of an SMP.
    uint8_t route_slid[2], route_dlid[2], spare[28];
    uint8_t data[64];
    uint8_t initial_path[64], return_path[64];
};

// Takes the waiting frame, and lets its agent answer it.
void mad_serve(void);

// Sends an SMP by LID.
void mad_send_smp(uint32_t dlid, const struct mad *mad);

#endif

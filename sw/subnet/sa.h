// Questions to a subnet administrator, and its answers.
#pragma once

#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>

#include "hca.h"
#include "sw/cm/cm.h"

enum { PKEY_FULL = 0x8000, PORT_ACTIVE = 4 };

// What any join or leave gives, and what one that may make the group gives too.
enum {
    SA_GROUP_MEMBER = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
                      UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_JOIN_STATE,
    SA_GROUP_NEW = UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_MTU_SEL |
                   UMAD_SA_MCM_COMP_MASK_MTU | UMAD_SA_MCM_COMP_MASK_TCLASS |
                   UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL,
    // Linux's IPoIB joins a group only if these too are the broadcast group's.
    SA_GROUP_ALIKE = UMAD_SA_MCM_COMP_MASK_RATE_SEL | UMAD_SA_MCM_COMP_MASK_RATE |
                     UMAD_SA_MCM_COMP_MASK_HOP_LIMIT,
};

union sa_query { // Addressed, with a timeout, retries and a new transaction ID: ready to send.
    ib_user_mad_t mad;
    uint8_t bytes[sizeof(ib_user_mad_t) + sizeof(struct umad_sa_packet)];
};

// `port` is that of the function that the question is about. Paths are in its first partition.

// The administrator knows a VF only once its GUID is registered as an alias of the port's.
void sa_register_alias(union sa_query *query, const struct hca_port_info *port, uint32_t function);
void sa_find_path(union sa_query *query, const struct hca_port_info *port,
                  const uint8_t destination[HCA_GID_BYTES]);
// With UMAD_METHOD_SET a join, and with UMAD_SA_METHOD_DELETE a leave. It adds the port's fields.
void sa_change_group(union sa_query *query, const struct hca_port_info *port, uint8_t method,
                     uint64_t fields, struct umad_sa_mcmember_record record);

// The record of an answer, or NULL if it is a refusal or a timeout.
const void *sa_record(const ib_user_mad_t *answer, size_t bytes);
// These set the MTU, flow label, hop limit and `ib`. Only a group's path is `global`.
void sa_read_path(const void *record, struct cm_path *path);
void sa_read_group(const void *record, struct cm_path *path);

// The low half of the transaction ID, which is all that an answer is sure to repeat.
static inline uint32_t sa_transaction(const ib_user_mad_t *mad)
{
    return (uint32_t)be64toh(((const struct umad_hdr *)mad->data)->tid);
}

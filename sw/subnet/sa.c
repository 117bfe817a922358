#include "sw/subnet/sa.h"

#include <infiniband/sa.h>
#include <string.h>

enum { TIMEOUT_MS = 2000, RETRIES = 3, GUIDS_PER_BLOCK = 8, FLOW_LABEL_MASK = 0xfffff };
enum { GUID_BY_LID = 1 << 0, GUID_BY_BLOCK = 1 << 1, GUID_0 = 1 << 4 };
enum { PATH_DGID = 1 << 2, PATH_SGID = 1 << 3, PATH_REVERSIBLE = 1 << 11, PATH_COUNT = 1 << 12 };
enum { PATH_PKEY = 1 << 13, ONE_REVERSIBLE_PATH = 0x81 };

struct guid_record {
    __be16 lid;
    uint8_t block, reserved[5];
    __be64 guids[GUIDS_PER_BLOCK];
};

static void compose(union sa_query *query, const struct hca_port_info *port, uint8_t method,
                    uint16_t attribute, uint64_t fields, const void *record, size_t bytes)
{
    static uint32_t transaction;
    struct umad_sa_packet packet = {{UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                     method, .tid = htobe64(++transaction),
                                     .attr_id = htobe16(attribute)},
                                    .comp_mask = htobe64(fields)};

    query->mad = (ib_user_mad_t){.timeout_ms = TIMEOUT_MS,
                                 .retries = RETRIES,
                                 .addr = {.qpn = htobe32(HCA_GENERAL_SERVICES_QPN),
                                          .qkey = htobe32(UMAD_QKEY),
                                          .lid = htobe16(port->sm_lid),
                                          .sl = port->sm_sl}};
    memcpy(packet.data, record, bytes);
    memcpy(&query->bytes[sizeof(query->mad)], &packet, sizeof(packet));
}

static __be16 partition(const struct hca_port_info *port)
{
    return htobe16(hca_port_pkey(port, 0) | PKEY_FULL);
}

void sa_register_alias(union sa_query *query, const struct hca_port_info *port, uint32_t function)
{
    struct guid_record record = {.lid = htobe16(port->lid), .block = function / GUIDS_PER_BLOCK};

    record.guids[function % GUIDS_PER_BLOCK] = htobe64(port->guid);
    compose(query, port, UMAD_METHOD_SET, UMAD_SA_ATTR_GUID_INFO_REC,
            GUID_BY_LID | GUID_BY_BLOCK | GUID_0 << function % GUIDS_PER_BLOCK, &record,
            sizeof(record));
}

void sa_find_path(union sa_query *query, const struct hca_port_info *port,
                  const uint8_t destination[HCA_GID_BYTES])
{
    struct ibv_path_record record = {.reversible_numpath = ONE_REVERSIBLE_PATH,
                                     .pkey = partition(port)};

    hca_port_gid(port, record.sgid.raw);
    memcpy(record.dgid.raw, destination, HCA_GID_BYTES);
    compose(query, port, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC,
            PATH_DGID | PATH_SGID | PATH_REVERSIBLE | PATH_COUNT | PATH_PKEY, &record,
            sizeof(record));
}

void sa_change_group(union sa_query *query, const struct hca_port_info *port, uint8_t method,
                     uint64_t fields, struct umad_sa_mcmember_record record)
{
    record.pkey = partition(port);
    hca_port_gid(port, record.portgid);
    compose(query, port, method, UMAD_SA_ATTR_MCMEMBER_REC, fields, &record, sizeof(record));
}

const void *sa_record(const ib_user_mad_t *answer, size_t bytes)
{
    const struct umad_sa_packet *packet = (const struct umad_sa_packet *)answer->data;

    return answer->status || bytes < sizeof(*packet) || packet->mad_hdr.status ? NULL
                                                                               : packet->data;
}

void sa_read_path(const void *record, struct cm_path *path)
{
    struct ibv_path_record found;

    memcpy(&found, record, sizeof(found));
    path->mtu = umad_sa_get_rate_mtu_or_life(found.mtu) - IBV_MTU_256;
    path->flow_label = be32toh(found.flowlabel_hoplimit) >> 8 & FLOW_LABEL_MASK;
    path->hop_limit = be32toh(found.flowlabel_hoplimit);
    path->ib = (struct cm_ib_path){.local_lid = be16toh(found.slid),
                                   .remote_lid = be16toh(found.dlid),
                                   .pkey = be16toh(found.pkey),
                                   .sl = be16toh(found.qosclass_sl) & 0xf,
                                   .rate = umad_sa_get_rate_mtu_or_life(found.rate)};
    memcpy(&path->ib.local_gid, &found.sgid, sizeof(found.sgid));
    memcpy(&path->ib.remote_gid, &found.dgid, sizeof(found.dgid));
}

void sa_read_group(const void *record, struct cm_path *path)
{
    struct umad_sa_mcmember_record found;

    memcpy(&found, record, sizeof(found));
    path->mtu = umad_sa_get_rate_mtu_or_life(found.mtu) - IBV_MTU_256;
    path->ib = (struct cm_ib_path){.remote_lid = be16toh(found.mlid), .global = true};
    memcpy(&path->ib.remote_gid, found.mgid, sizeof(found.mgid));
    umad_sa_mcm_get_sl_flow_hop(found.sl_flow_hop, &path->ib.sl, &path->flow_label,
                                &path->hop_limit);
}

#include "mad.h"

#include <stdalign.h>
#include <string.h>

#include "command.h"
#include "hw_boot.h"
#include "pma.h"
#include "port.h"
#include "sma.h"

#define GENERAL_SERVICES_QKEY 0x80010000U

enum { VL15 = 0xf0, HAS_BTH = 2, HAS_GRH = 1, UD_SEND_ONLY = 0x64, ICRC_BYTES = 4 };

struct packet {
    alignas(uint32_t) struct lrh {
        uint8_t vl, level_and_next;
        uint8_t dlid[2], words[2], slid[2];
    } lrh;
    struct grh { // Only with HAS_GRH.
        uint8_t version_and_flow[4], payload_bytes[2], next_header, hop_limit;
        uint8_t source[16], destination[16];
    } grh;
    struct body {
        uint8_t opcode, flags, pkey[2], congestion, qpn[3], psn[4];
        uint8_t qkey[4], reserved, source_qpn[3];
        struct mad mad;
    } body;
};

struct led_packet {
    alignas(uint32_t) uint8_t bytes[HCA_LEAD_BYTES + sizeof(struct packet) + ICRC_BYTES];
};

static size_t header_bytes(const struct lrh *lrh)
{
    return sizeof *lrh + (lrh->level_and_next & HAS_GRH ? sizeof(struct grh) : 0);
}

static uint32_t icrc_of(const struct packet *packet)
{
    struct packet masked = *packet;
    masked.lrh.vl |= VL15;
    masked.body.congestion = UINT8_MAX;
    if (packet->lrh.level_and_next & HAS_GRH) {
        memset(&masked.lrh, UINT8_MAX, sizeof masked.lrh);
        PUT(masked.grh.version_and_flow, GET(masked.grh.version_and_flow) | 0x0fffffff);
        masked.grh.hop_limit = UINT8_MAX;
    }
    hw_crc_set(0);
    hw_crc_add(&masked, header_bytes(&packet->lrh));
    hw_crc_add(&masked.body, sizeof masked.body);
    return hw_crc();
}

static void send(struct packet *packet)
{
    const size_t headers = header_bytes(&packet->lrh);
    const size_t bytes = headers + sizeof packet->body + ICRC_BYTES;
    const uint32_t dlid = GET(packet->lrh.dlid);
    PUT(packet->lrh.words, bytes / 4);
    const uint32_t icrc = icrc_of(packet);

    struct led_packet frame;
    uint8_t *start = &frame.bytes[HCA_LEAD_BYTES];
    memset(frame.bytes, 0, HCA_LEAD_BYTES);
    frame.bytes[0] = dlid == 0 || port_has_lid(dlid) ? HCA_PACKET_LEAD_IS_LOCAL_MASK : 0;
    memcpy(start, packet, headers);
    memcpy(start + headers, &packet->body, sizeof packet->body);
    memcpy(start + bytes - ICRC_BYTES, &icrc, ICRC_BYTES);
    hw_frame_send(&frame, HCA_LEAD_BYTES + bytes, 0);
}

void mad_send_smp(uint32_t dlid, const struct mad *mad)
{
    struct packet packet = {.lrh = {.vl = VL15, .level_and_next = HAS_BTH},
                            .body = {.opcode = UD_SEND_ONLY, .mad = *mad}};
    PUT(packet.lrh.dlid, dlid);
    PUT(packet.lrh.slid, port.address.lid);
    PUT(packet.body.pkey, PKEY_DEFAULT);
    send(&packet);
}

// The hardware has checked the lengths and the ICRC, and nothing of the addresses or the keys.
static bool receive(struct packet *packet)
{
    struct led_packet frame;
    uint32_t vlan = 0;
    const size_t bytes = hw_frame_receive(&frame, sizeof frame, &vlan);
    const uint8_t *start = &frame.bytes[HCA_LEAD_BYTES];
    memcpy(packet, start, offsetof(struct packet, body));
    const size_t headers = header_bytes(&packet->lrh);
    memcpy(&packet->body, start + headers, sizeof packet->body);
    if (bytes != HCA_LEAD_BYTES + headers + sizeof packet->body + ICRC_BYTES)
        return false;

    const uint32_t dlid = GET(packet->lrh.dlid);
    if (dlid == HCA_PERMISSIVE_LID)
        return packet->body.mad.mgmt_class == MAD_CLASS_DIRECTED;
    return dlid == 0 ? frame.bytes[0] & HCA_PACKET_LEAD_IS_LOCAL_MASK : port_has_lid(dlid);
}

static enum mad_status serve_general(struct body *body)
{
    const uint16_t asked = GET(body->pkey), own = port_find_pkey(asked);
    if (GET(body->qkey) != GENERAL_SERVICES_QKEY || !own || !((asked | own) & PKEY_FULL))
        return MAD_SILENCE;
    PUT(body->pkey, own);
    return pma_serve(&body->mad);
}

static void swap(uint8_t *a, uint8_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint8_t held = a[i];
        a[i] = b[i];
        b[i] = held;
    }
}

static void make_response(struct mad *mad, enum mad_status status)
{
    mad->method = MAD_GET_RESPONSE;
    PUT(mad->status, status | (mad->mgmt_class == MAD_CLASS_DIRECTED ? 0x8000 : 0));
}

enum hca_status mad_answer_host(const struct call *call)
{
    struct mad *mad = &call->reply->mad;
    if (!port_is_infiniband())
        return HCA_STATUS_WRONG_LINK;
    if (call->client.function->number != FUNCTION_PF)
        return HCA_STATUS_PF_ONLY;
    const enum mad_status status =
        mad->mgmt_class == MAD_CLASS_PERFORMANCE ? pma_serve(mad) : sma_serve(mad);
    if (status != MAD_SILENCE)
        make_response(mad, status);
    sma_finish();
    return HCA_STATUS_OK;
}

// Not inlined, so that the packet and the commands use the same part of the stack.
__attribute__((noinline)) void mad_serve(void)
{
    struct packet packet;
    struct body *body = &packet.body;
    if (!receive(&packet))
        return;
    const bool is_smp = GET(body->qpn) == 0;
    const enum mad_status status = is_smp ? sma_serve(&body->mad) : serve_general(body);
    if (status == MAD_SILENCE)
        return;

    make_response(&body->mad, status);
    if (GET(packet.lrh.dlid) != 0)
        swap(packet.lrh.dlid, packet.lrh.slid, sizeof packet.lrh.dlid);
    swap(packet.grh.source, packet.grh.destination, sizeof packet.grh.source);
    if (!is_smp)
        swap(body->qpn, body->source_qpn, sizeof body->qpn);
    send(&packet);
    sma_finish();
}

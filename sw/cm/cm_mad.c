#include "cm_mad.h"

enum {
    HEADER_BYTES = 24,
    SEND_TO_CM = 0x01070203, // Base version 1, class 7, class version 2, method Send.
    DEFAULT_PKEY = 0xffff,
    TARGET_ACK_DELAY = 15,
    LARGEST_MTU = 4,
    IPV4_START = 12,
};

// Where things start, in bytes of the MAD.
enum {
    TRANSACTION = 8,
    SERVICE_ID = HEADER_BYTES + 8, // Of REQ and SIDR_REQ.
    REQ_GUID = HEADER_BYTES + 16,
    REQ_SENDER_GID = HEADER_BYTES + 56,
    REQ_RECEIVER_GID = HEADER_BYTES + 72,
    REP_GUID = HEADER_BYTES + 28,
    REJ_INFO = HEADER_BYTES + 12,
    SIDR_REP_SERVICE_ID = HEADER_BYTES + 12,
};

// A field's first bit in the MAD, counted from the most significant, and its width.
#define WIDTH_BITS 6
#define FIELD(byte, bit, width) ((8 * (HEADER_BYTES + (byte)) + (bit)) << WIDTH_BITS | (width))
enum field {
    KIND = FIELD(-HEADER_BYTES, 0, 32),
    ATTRIBUTE = FIELD(16 - HEADER_BYTES, 0, 16),
    FIRST_ID = FIELD(0, 0, 32),
    SECOND_ID = FIELD(4, 0, 32),
    REQ_SERVICE = FIELD(43, 5, 2),
    REQ_RECEIVER_TIMEOUT = FIELD(43, 0, 5),
    REQ_PKEY = FIELD(48, 0, 16),
    REQ_MTU = FIELD(50, 0, 4),
    REQ_LIDS = FIELD(52, 0, 32),
    REQ_RATE = FIELD(91, 2, 6),
    REQ_SL = FIELD(94, 0, 4),
    REQ_SUBNET_LOCAL = FIELD(94, 4, 1),
    REP_ACK_DELAY = FIELD(26, 0, 5),
    REJ_INFO_BYTES = FIELD(9, 0, 7),
    SIDR_REQ_PKEY = FIELD(4, 0, 16),
};

// The fields that are simply members of struct cm_message.
#define ROW(attribute, member, field)                                                              \
    {                                                                                              \
        attribute, offsetof(struct cm_message, member), sizeof(((struct cm_message *)0)->member),  \
            field                                                                                  \
    }
static const struct row {
    uint32_t attribute : 5, offset : 8, size : 3, field : 16;
} rows[] = {
    ROW(CM_REQ, offer.qpn, FIELD(32, 0, 24)),
    ROW(CM_REQ, offer.responder_depth, FIELD(35, 0, 8)),
    ROW(CM_REQ, offer.read_depth, FIELD(39, 0, 8)),
    ROW(CM_REQ, route.service, REQ_SERVICE),
    ROW(CM_REQ, offer.flow_control, FIELD(43, 7, 1)),
    ROW(CM_REQ, psn, FIELD(44, 0, 24)),
    ROW(CM_REQ, timeout, FIELD(47, 0, 5)),
    ROW(CM_REQ, path.retry_count, FIELD(47, 5, 3)),
    ROW(CM_REQ, offer.rnr_retry, FIELD(50, 5, 3)),
    ROW(CM_REQ, retries, FIELD(51, 0, 4)),
    ROW(CM_REQ, offer.srq, FIELD(51, 4, 1)),
    ROW(CM_REQ, path.flow_label, FIELD(88, 0, 20)),
    ROW(CM_REQ, path.traffic_class, FIELD(92, 0, 8)),
    ROW(CM_REQ, path.hop_limit, FIELD(93, 0, 8)),
    ROW(CM_REQ, path.ack_timeout, FIELD(95, 0, 5)),
    ROW(CM_MRA, subject, FIELD(8, 0, 2)),
    ROW(CM_MRA, timeout, FIELD(9, 0, 5)),
    ROW(CM_REJ, subject, FIELD(8, 0, 2)),
    ROW(CM_REJ, reason, FIELD(10, 0, 16)),
    ROW(CM_REP, offer.qpn, FIELD(12, 0, 24)),
    ROW(CM_REP, psn, FIELD(20, 0, 24)),
    ROW(CM_REP, offer.responder_depth, FIELD(24, 0, 8)),
    ROW(CM_REP, offer.read_depth, FIELD(25, 0, 8)),
    ROW(CM_REP, offer.flow_control, FIELD(26, 7, 1)),
    ROW(CM_REP, offer.rnr_retry, FIELD(27, 0, 3)),
    ROW(CM_REP, offer.srq, FIELD(27, 3, 1)),
    ROW(CM_DREQ, offer.qpn, FIELD(8, 0, 24)),
    ROW(CM_SIDR_REP, reason, FIELD(4, 0, 8)),
    ROW(CM_SIDR_REP, offer.qpn, FIELD(8, 0, 24)),
    ROW(CM_SIDR_REP, offer.qkey, FIELD(20, 0, 32)),
};
#define ROWS_END (rows + sizeof rows / sizeof *rows)

// Private data ends the MAD. In a request, this comes just before it.
struct ip_header {
    uint8_t version;
    uint8_t ip_version; // In the upper four bits.
    uint8_t port[2];    // The sender's.
    struct cm_ip sender, receiver;
};

static size_t data_capacity(enum cm_attribute attribute)
{
    switch (attribute) {
    case CM_REQ:
        return CM_REQUEST_DATA_BYTES;
    case CM_REP:
        return CM_REPLY_DATA_BYTES;
    case CM_REJ:
        return CM_REJECT_DATA_BYTES;
    case CM_SIDR_REQ:
        return CM_UD_REQUEST_DATA_BYTES;
    case CM_SIDR_REP:
        return CM_UD_REPLY_DATA_BYTES;
    default:
        return 0;
    }
}

static size_t ip_header_start(enum cm_attribute attribute)
{
    return CM_MAD_BYTES - data_capacity(attribute) - sizeof(struct ip_header);
}

// Without that header, the data takes its place.
static size_t data_start(const struct cm_message *message)
{
    return message->attribute == CM_REQ && message->route.service_id
               ? ip_header_start(CM_REQ)
               : CM_MAD_BYTES - data_capacity(message->attribute);
}

static uint32_t get(const uint8_t *mad, unsigned field)
{
    uint32_t value = 0;
    for (unsigned bit = field >> WIDTH_BITS, left = field % (1 << WIDTH_BITS); left--; bit++)
        value = value << 1 | (mad[bit / 8] >> (7 - bit % 8) & 1);
    return value;
}

// Into a field that is zero.
static void put(uint8_t *mad, unsigned field, uint32_t value)
{
    for (unsigned bit = field >> WIDTH_BITS, left = field % (1 << WIDTH_BITS); left--; bit++)
        mad[bit / 8] |= (value >> left & 1) << (7 - bit % 8);
}

static uint64_t get64(const uint8_t *bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < sizeof value; i++)
        value = value << 8 | bytes[i];
    return value;
}

static void put64(uint8_t *bytes, uint64_t value)
{
    for (size_t i = sizeof value; i--; value >>= 8)
        bytes[i] = (uint8_t)value;
}

static uint32_t load(const struct cm_message *message, const struct row *row)
{
    const void *member = (const char *)message + row->offset;
    if (row->size == sizeof(uint32_t))
        return *(const uint32_t *)member;
    return row->size == sizeof(uint16_t) ? *(const uint16_t *)member : *(const uint8_t *)member;
}

static void store(struct cm_message *message, const struct row *row, uint32_t value)
{
    void *member = (char *)message + row->offset;
    if (row->size == sizeof(uint32_t))
        *(uint32_t *)member = value;
    else if (row->size == sizeof(uint16_t))
        *(uint16_t *)member = value;
    else
        *(uint8_t *)member = value;
}

bool cm_same_ip(const struct cm_ip *a, const struct cm_ip *b)
{
    return !__builtin_memcmp(a, b, sizeof *a);
}

bool cm_is_ipv4(const struct cm_ip *ip)
{
    static const uint8_t prefix[IPV4_START] = {[10] = 0xff, [11] = 0xff};
    return !__builtin_memcmp(ip, prefix, sizeof prefix);
}

enum cm_attribute cm_mad_attribute(const uint8_t mad[CM_MAD_BYTES])
{
    uint32_t attribute = get(mad, ATTRIBUTE);
    bool known = get(mad, KIND) == SEND_TO_CM && attribute >= CM_REQ && attribute <= CM_SIDR_REP;
    return known ? attribute : CM_NOT_OURS;
}

static void write_route(const struct cm_message *message, uint8_t *mad)
{
    const struct cm_route *route = &message->route;
    struct ip_header *header = (struct ip_header *)&mad[ip_header_start(message->attribute)];
    bool ipv4 = cm_is_ipv4(&route->remote.ip);
    size_t first = ipv4 ? IPV4_START : 0;

    put64(&mad[SERVICE_ID], (uint32_t)route->space << 16 | route->remote.port);
    header->ip_version = (ipv4 ? 4 : 6) << 4;
    header->port[0] = route->local.port >> 8;
    header->port[1] = (uint8_t)route->local.port;
    for (size_t i = first; i < sizeof(struct cm_ip); i++) {
        header->sender.bytes[i] = route->local.ip.bytes[i];
        header->receiver.bytes[i] = route->remote.ip.bytes[i];
    }
}

static void write_path(const struct cm_message *message, uint8_t *mad)
{
    // RoCE has no LIDs, and gives the permissive one.
    const struct cm_ib_path roce = {
        message->route.local.ip, message->route.remote.ip, UINT16_MAX, UINT16_MAX, DEFAULT_PKEY,
        .global = true};
    const struct cm_ib_path *path = message->path.ib.remote_lid ? &message->path.ib : &roce;

    put(mad, REQ_PKEY, path->pkey);
    put(mad, REQ_LIDS, (uint32_t)path->local_lid << 16 | path->remote_lid);
    put(mad, REQ_RATE, path->rate);
    put(mad, REQ_SL, path->sl);
    put(mad, REQ_SUBNET_LOCAL, !path->global);
    *(struct cm_ip *)&mad[REQ_SENDER_GID] = path->local_gid;
    *(struct cm_ip *)&mad[REQ_RECEIVER_GID] = path->remote_gid;
}

static void write_particulars(const struct cm_message *message, uint8_t *mad)
{
    const struct cm_route *route = &message->route;

    switch (message->attribute) {
    case CM_REQ:
        if (route->service_id)
            put64(&mad[SERVICE_ID], route->service_id);
        else
            write_route(message, mad);
        put64(&mad[REQ_GUID], message->guid);
        put(mad, REQ_RECEIVER_TIMEOUT, message->timeout);
        put(mad, REQ_MTU, message->path.mtu + 1);
        write_path(message, mad);
        break;
    case CM_REP:
        put(mad, REP_ACK_DELAY, TARGET_ACK_DELAY);
        put64(&mad[REP_GUID], message->guid);
        break;
    case CM_REJ:
        if (message->reason == CM_REASON_TIMEOUT) { // The peer finds the connection by our GUID.
            put(mad, REJ_INFO_BYTES, sizeof message->guid);
            put64(&mad[REJ_INFO], message->guid);
        }
        break;
    case CM_SIDR_REQ:
        write_route(message, mad);
        put(mad, SIDR_REQ_PKEY, message->path.ib.remote_lid ? message->path.ib.pkey : DEFAULT_PKEY);
        break;
    case CM_SIDR_REP:
        put64(&mad[SIDR_REP_SERVICE_ID], (uint32_t)route->space << 16 | route->local.port);
        break;
    default:
        break;
    }
}

static bool has_both_ids(enum cm_attribute attribute)
{
    return attribute > CM_REQ && attribute < CM_SIDR_REQ;
}

bool cm_write_mad(const struct cm_message *message, uint8_t mad[CM_MAD_BYTES])
{
    const enum cm_attribute attribute = message->attribute;
    const size_t capacity = data_capacity(attribute);
    if (message->data_bytes > capacity)
        return false;

    __builtin_memset(mad, 0, CM_MAD_BYTES);
    put(mad, KIND, SEND_TO_CM);
    put64(&mad[TRANSACTION], message->transaction);
    put(mad, ATTRIBUTE, attribute);
    put(mad, FIRST_ID, attribute == CM_SIDR_REP ? message->receiver_id : message->sender_id);
    if (has_both_ids(attribute))
        put(mad, SECOND_ID, message->receiver_id);
    for (const struct row *row = rows; row < ROWS_END; row++)
        if (row->attribute == attribute)
            put(mad, row->field, load(message, row));
    write_particulars(message, mad);
    if (message->data_bytes)
        __builtin_memcpy(&mad[data_start(message)], message->data, message->data_bytes);
    return true;
}

// Addresses are taken from the packet, so that a request cannot aim a QP at a third party.
static uint16_t read_request(const uint8_t *mad, struct cm_message *message)
{
    struct cm_route *route = &message->route;
    const struct ip_header *header =
        (const struct ip_header *)&mad[ip_header_start(message->attribute)];
    const uint64_t service_id = get64(&mad[SERVICE_ID]);
    const bool is_ip = service_id >> 32 == 0 && header->version == 0 &&
                       header->ip_version >> 4 == (cm_is_ipv4(&route->remote.ip) ? 4 : 6);

    route->space = (uint16_t)(service_id >> 16);
    route->local.port = (uint16_t)service_id;
    route->remote.port = header->port[0] << 8 | header->port[1];
    if (message->attribute == CM_SIDR_REQ) {
        route->service = CM_SERVICE_UD;
        return is_ip ? 0 : CM_REASON_UD_NO_LISTENER;
    }
    message->path.mtu = get(mad, REQ_MTU) - 1;
    if (service_id >> 32)
        *route = (struct cm_route){
            {.ip = route->local.ip}, {.ip = route->remote.ip}, 0, route->service, service_id};
    else if (!is_ip)
        return CM_REASON_NO_LISTENER;
    if (route->service > CM_SERVICE_UC)
        return CM_REASON_BAD_SERVICE;
    if (message->path.mtu > LARGEST_MTU)
        return CM_REASON_BAD_MTU;
    if (!cm_same_ip((const struct cm_ip *)&mad[REQ_SENDER_GID], &route->remote.ip) ||
        !cm_same_ip((const struct cm_ip *)&mad[REQ_RECEIVER_GID], &route->local.ip))
        return CM_REASON_BAD_GID;
    return 0;
}

bool cm_read_sender(const uint8_t mad[CM_MAD_BYTES], struct cm_ip *ip)
{
    const enum cm_attribute attribute = cm_mad_attribute(mad);

    *ip = ((const struct ip_header *)&mad[ip_header_start(attribute)])->sender;
    __builtin_memset(ip, 0, IPV4_START);
    ip->bytes[IPV4_START - 2] = ip->bytes[IPV4_START - 1] = 0xff;
    return attribute == CM_REQ || attribute == CM_SIDR_REQ;
}

void cm_read_mad(const uint8_t *mad, size_t bytes, const struct cm_ip *from, const struct cm_ip *to,
                 struct cm_message *message)
{
    const enum cm_attribute attribute = bytes == CM_MAD_BYTES ? cm_mad_attribute(mad) : CM_NOT_OURS;

    *message = (struct cm_message){attribute, .route = {.local.ip = *to, .remote.ip = *from}};
    if (attribute == CM_NOT_OURS)
        return;
    message->transaction = get64(&mad[TRANSACTION]);
    *(attribute == CM_SIDR_REP ? &message->receiver_id : &message->sender_id) = get(mad, FIRST_ID);
    if (has_both_ids(attribute))
        message->receiver_id = get(mad, SECOND_ID);
    for (const struct row *row = rows; row < ROWS_END; row++)
        if (row->attribute == attribute)
            store(message, row, get(mad, row->field));
    if (attribute == CM_REQ || attribute == CM_SIDR_REQ)
        message->reason = read_request(mad, message);
    message->data_bytes = data_capacity(attribute);
    message->data = &mad[data_start(message)];
}

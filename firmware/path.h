// How a QP's packets are addressed, and which packets reach it: tables PATH and ADDRESS.
#ifndef FIRMWARE_PATH_H
#define FIRMWARE_PATH_H
#include "object.h"

// Where the frames of a route go.
struct hop {
    struct ip destination;
    struct net_mac mac; // Of the destination or the gateway. The caller gives the host's, or zero.
    bool loopback;
    uint16_t dlid, pkey; // The caller's to fill in first. Only InfiniBand has a LID.
};

// Checks a connection's route and finds its first hop. It changes no object, and may give
// STATUS_RESOLVING, so call it before anything that would have to be undone.
enum hca_status path_resolve(struct function *function, const struct hca_route *route,
                             struct hop *hop);

// The same for datagrams, which may also go to a group.
enum hca_status path_resolve_datagram(struct function *function, const struct hca_route *route,
                                      struct hop *hop);

// Writes an entry of table ADDRESS. Unless the route has a flow label, `flow` picks the UDP port.
void path_write_address(uint32_t index, uint32_t function, const struct hca_route *route,
                        const struct hop *hop, uint32_t flow);

// Opens the path of an RC or UC QP.
void path_connect(const struct object *qp, enum hca_service service, const struct hca_route *route,
                  const struct hop *hop, uint32_t remote_qpn);

// Opens the path of a UD QP, or changes its Q_Key. On the wire it is `qpn`: its handle, or 0 or 1,
// of which the caller lets a function have only one each. If this fails, nothing has changed.
enum hca_status path_open_datagram(const struct object *qp, uint32_t qpn, uint32_t qkey,
                                   uint16_t pkey);

// Opens the path of a raw QP, or changes its filter.
void path_open_raw(const struct object *qp, uint32_t filter);

// No more packets reach the QP, whether or not its path was open. It stays in its groups.
void path_close(const struct object *qp);

#endif

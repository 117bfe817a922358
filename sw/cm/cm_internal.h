// What cm.c offers to cm_receive.c.
#ifndef CM_INTERNAL_H
#define CM_INTERNAL_H
#include "cm_mad.h"

#define CM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CM_MAX(a, b) ((a) > (b) ? (a) : (b))

// 69 s: what an MRA asks for, and the most that a peer can make us wait for anything.
enum { CM_LONGEST_TIMEOUT = 24 };

// Takes free storage into the list, with an ID and a first PSN.
void cm_adopt(struct cm *cm, struct cm_connection *connection, const struct cm_route *route);

void cm_resend(struct cm *cm, const struct cm_connection *connection);
bool cm_send_rejection(struct cm *cm, struct cm_connection *connection, uint16_t reason,
                       const void *data, size_t bytes);

// Also starts the state's timer, or stops the one that ran.
void cm_enter(struct cm *cm, struct cm_connection *connection, enum cm_state state);
void cm_start_timer(struct cm *cm, struct cm_connection *connection, uint8_t timeout);

static inline bool cm_is_ud(const struct cm_connection *connection)
{
    return connection->route.service == CM_SERVICE_UD;
}

#endif

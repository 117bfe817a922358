// Streams the detector's ring to the RFDTS server that `hca set server=` has named, if any.
#ifndef STREAM_H
#define STREAM_H
#include "service.h"

enum { STREAM_COMPLETIONS = 16 }; // The room that it needs in the host's CQ.

bool stream_start(const struct host *host, struct cm *cm); // Once, at boot.
void stream_poll(void);
bool stream_is_wanted(void);
bool stream_is_connected(void);

// These give false, and do nothing, for another's connection or QP.
bool stream_take_event(const struct cm_connection *connection, const struct cm_event *event);
bool stream_take_completion(const struct hca_completion *completion);

#endif

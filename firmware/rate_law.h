// How a QP's rate follows congestion. To try another law, replace dcqcn.c with a file that has
// these.
#ifndef FIRMWARE_RATE_LAW_H
#define FIRMWARE_RATE_LAW_H
#include <stdint.h>

// It exists from a QP's first CNP until its rate is the link's again. Rates are in Mb/s.
struct rate_state {
    uint32_t rate;     // Which the QP is held to after each call.
    uint32_t words[4]; // The law's own.
};

extern const uint32_t rate_law_ticks; // Of 1,024 ns, between calls of rate_law_on_timer.

void rate_law_start(struct rate_state *state, uint32_t link_rate); // Just before the first CNP.
void rate_law_on_cnp(struct rate_state *state, uint32_t link_rate);
void rate_law_on_timer(struct rate_state *state, uint32_t link_rate);

#endif

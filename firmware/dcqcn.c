// DCQCN (Zhu et al., SIGCOMM 2015), with its timer and without its byte counter. The constants suit
// round trips of microseconds at 100 Gb/s.
#include <stdbool.h>

#include "rate_law.h"

enum { TARGET, ALPHA, CALM_PERIODS, HAD_CNP }; // The words of the state.

enum {
    ONE = 1024,     // Alpha is a fraction of this.
    GAIN_SHIFT = 6, // It moves by a 64th, and so does not fall below a 16th.
    FAST_RECOVERY_PERIODS = 0,
    HYPER_PERIODS = 12,
    STEPS = 64,      // An additive step is this part of the link's rate,
    HYPER_STEPS = 2, // and a hyper step so many of those.
    SLOWEST = 1024,  // A rate is never below this part of the link's.
};

const uint32_t rate_law_ticks = 6;

void rate_law_start(struct rate_state *state, uint32_t link_rate)
{
    *state = (struct rate_state){link_rate, {[ALPHA] = ONE}};
}

void rate_law_on_cnp(struct rate_state *state, uint32_t link_rate)
{
    uint32_t *words = state->words;

    words[TARGET] = state->rate;
    state->rate -= state->rate * words[ALPHA] / (2 * ONE);
    if (state->rate < link_rate / SLOWEST)
        state->rate = link_rate / SLOWEST;
    words[ALPHA] += (ONE - words[ALPHA]) >> GAIN_SHIFT;
    words[CALM_PERIODS] = 0;
    words[HAD_CNP] = true;
}

void rate_law_on_timer(struct rate_state *state, uint32_t link_rate)
{
    uint32_t *words = state->words;

    if (words[HAD_CNP]) {
        words[HAD_CNP] = false;
        return;
    }
    words[ALPHA] -= words[ALPHA] >> GAIN_SHIFT;
    if (++words[CALM_PERIODS] > FAST_RECOVERY_PERIODS)
        words[TARGET] +=
            link_rate / STEPS * (words[CALM_PERIODS] > HYPER_PERIODS ? HYPER_STEPS : 1);
    state->rate = (state->rate + words[TARGET] + 1) / 2;
}

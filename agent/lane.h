/* A lane is the working memory for one walk, and the right to touch the session while it is held.
 * Handlers take one without waiting; the control thread closes them all to change the session. */
#pragma once

#include "agent/walk.h"

/* NULL if all are busy or closed. Signal-safe. */
struct walk *lane_take(void);
void lane_give(struct walk *walk);

/* Lanes start closed. Closing waits for the handlers that hold one. */
void lanes_open(void);
void lanes_close(void);

/* Gives the pages of closed lanes back to the kernel. */
void lanes_release(void);

/* Losses from when there was no lane to be had, for the control thread to pass on. */
struct lane_losses {
    uint64_t samples, weight_ns, faults;
};

extern struct lane_losses lane_losses;

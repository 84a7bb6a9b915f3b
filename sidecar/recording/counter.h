/* Following a target's counter, which only rises unless the target lies or has gone. */
#pragma once

#include <stdint.h>

/* Moves *known up to `now`, and returns by how much. */
static inline uint64_t counter_advance(uint64_t *known, uint64_t now)
{
    uint64_t step = now > *known ? now - *known : 0;
    *known += step;
    return step;
}

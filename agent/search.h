/* Searching sorted tables that are not in the processor's cache. Signal-safe. */
#pragma once

#include "agent/arch.h"

/* How many of `count` ascending signed 32-bit keys, `stride` bytes apart, are below `wanted`.
 * It probes several places a round, so that their cache misses overlap. */
static inline uintptr_t search_below(uintptr_t first_key, uintptr_t stride, uintptr_t count,
                                     int32_t wanted)
{
    enum {
        FAN_OUT = 8
    };
    uintptr_t low = 0, high = count;
    while (low < high) {
        uintptr_t step = (high - low + FAN_OUT - 1) / FAN_OUT, below = 0;
        for (uintptr_t i = low + step - 1; i < high; i += step)
            below += (int32_t)peek32(first_key + i * stride) < wanted;
        low += below * step;
        if (low + step - 1 < high)
            high = low + step - 1;
    }
    return low;
}

/* Linked into a flamecar that asks for a new epoch of ids all the time, and says which it has. */
#include <stdio.h>

#include "sidecar/base/clock.h"
#include "sidecar/recording/definitions.h"

bool __wrap_definitions_want_epoch(const struct definitions *definitions);

bool __wrap_definitions_want_epoch(const struct definitions *definitions)
{
    static uint64_t asked_ns;
    if (clock_monotonic_ns() - asked_ns < 150 * NS_PER_MS)
        return false;
    asked_ns = clock_monotonic_ns();
    if (definitions->epoch > 1)
        fprintf(stderr, "epoch %u\n", definitions->epoch);
    return true;
}

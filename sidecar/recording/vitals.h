/* The quantities that are recorded beside the stacks, read from outside the JVM. */
#pragma once

#include "sidecar/profile/profile.h"
#include "sidecar/target/target.h"

struct vitals;

/* Borrows the target. NULL if out of memory. */
struct vitals *vitals_new(struct target *target);
void vitals_free(struct vitals *vitals);

/* Called about once a second, and once after the JVM's death. For each series that it knows, other
 * than SERIES_CPU_NS, writes the level, or the amount since the call before; leaves the rest. */
void vitals_read(struct vitals *vitals, uint64_t values[static SERIES_KINDS]);

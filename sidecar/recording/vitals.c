#include "sidecar/recording/vitals.h"

#include "sidecar/recording/counter.h"

struct vitals {
    struct target *target;
    uint64_t throttled_ns;
};

struct vitals *vitals_new(struct target *target)
{
    struct vitals *vitals = calloc(1, sizeof *vitals);
    if (vitals)
        vitals->target = target;
    return vitals;
}

void vitals_free(struct vitals *vitals)
{
    free(vitals);
}

void vitals_read(struct vitals *vitals, uint64_t values[static SERIES_KINDS])
{
    const struct target_usage *usage = target_usage(vitals->target);
    values[SERIES_THROTTLED_NS] = counter_advance(&vitals->throttled_ns, usage->throttled_ns);
    values[SERIES_MEMORY_BYTES] = usage->working_set_bytes;
    values[SERIES_MEMORY_LIMIT_BYTES] = usage->memory_limit_bytes;
}

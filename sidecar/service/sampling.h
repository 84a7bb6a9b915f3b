/* What a capture samples: an interval for each event, where 0 is off. */
#pragma once

#include "sidecar/profile/profile.h"

struct sampling {
    uint64_t interval[EVENT_KINDS];
};

/* Turns events, such as "cpu,wall", and an interval into a sampling, as -e and -i do. */
typedef int sampling_reader(const char *events, uint64_t interval_ns, struct sampling *ret_sampling,
                            struct error *err);

/* Adds the other's events, each at the finer of the two intervals. */
void sampling_widen(struct sampling *sampling, const struct sampling *other);

/* A bit, 1 << event, for each event that is on. */
unsigned sampling_events(const struct sampling *sampling);

/* Writes "cpu,wall" and returns `out`. */
#define SAMPLING_TEXT_BYTES 64
const char *sampling_text(const struct sampling *sampling, char out[static SAMPLING_TEXT_BYTES]);

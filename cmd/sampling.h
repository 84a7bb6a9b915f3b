/* -e and -i: what to sample, and how often. */
#pragma once

#include "cmd/options.h"
#include "sidecar/profile/profile.h"

struct sampling_options {
    const char *events;
    uint64_t interval_ns;
};

extern const struct option_group sampling_option_group;

/* Gives each event's interval; 0 for those not asked for. */
must_use int sampling_intervals(const struct sampling_options *options,
                                uint64_t ret_interval[static EVENT_KINDS], struct error *err);

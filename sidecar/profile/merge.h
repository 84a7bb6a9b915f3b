/* Copying from one profile into another. */
#pragma once

#include "sidecar/base/text.h"
#include "sidecar/profile/profile.h"

/* Zero takes everything. */
struct merge_filter {
    uint64_t from_ns, until_ns;      /* from_ns <= time < until_ns; 0 leaves that end open */
    unsigned events;                 /* bits of 1 << event */
    const struct text_list *threads; /* patterns for thread names: see pattern.h */
    uint32_t tid;
    const char *source; /* names the replica, for samples that have none yet */
};

/* Adds the samples and points that pass `filter`, which may be NULL, and merges the summaries.
 * Under a filter, the summary's counters are those of what passed. If either profile is unitless,
 * so is the result. */
must_use int profile_merge(struct profile *into, const struct profile *from,
                           const struct merge_filter *filter, struct error *err);

/* One JVM's recent past: a run of closed windows, packed small and held within a memory limit. At
 * the limit the oldest are thinned, which keeps their totals, and as a last resort dropped.
 *
 * Any thread may call these. Only history_tidy and history_read take long, and the others never
 * wait for them. */
#pragma once

#include "sidecar/profile/merge.h"

struct history;

/* NULL if out of memory. It is freed when the last reference is dropped. */
struct history *history_new(size_t limit_bytes);
struct history *history_ref(struct history *history);
void history_unref(struct history *history);
DEFINE_CLEANUP(struct history *, history_unref)

/* Takes the window that follows the last. What ended before keep_from_ns may be forgotten. */
void history_add(struct history *history, struct profile *window, uint64_t keep_from_ns);

/* Packs what was added, and enforces the limits. */
void history_tidy(struct history *history);

/* Merges in what passes the filter. If until_ns is where two windows meet, it parts them by
 * window, so that a sample which was drained late is on one side only. */
must_use int history_read(struct history *history, const struct merge_filter *filter,
                          struct profile *into, struct error *err);

/* As of the last tidying. */
struct history_extent {
    uint64_t bytes;
    uint64_t oldest_ns; /* Unix time, or 0 */
};

struct history_extent history_extent(struct history *history);

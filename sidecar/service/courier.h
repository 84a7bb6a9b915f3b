/* The thread that does what is too slow for a sampling loop: it packs histories, and assembles,
 * stores and renders finished captures. Uploading is left to the spool. Any thread may call these.
 */
#pragma once

#include "sidecar/service/cut.h"
#include "sidecar/service/store.h"

/* Where captures go. All of it is borrowed. */
struct courier_routes {
    const struct publish_options *options; /* for the labels */
    struct store *store;                   /* or NULL */
    const struct publisher *publisher;
    struct spool *spool;
};

struct courier;

/* It lasts as long as the process. */
must_use int courier_start(const struct courier_routes *routes, struct courier **ret_courier,
                           struct error *err);

/* These two return at once. The first takes what the cut holds. */
void courier_send(struct courier *courier, struct cut *cut);
void courier_tidy(struct courier *courier, struct history *history);

/* Delivers on the calling thread. Appends the capture's id in the store, if it has one. `dump` is a
 * thread dump to keep beside it, or NULL. */
must_use int courier_deliver(struct courier *courier, struct profile *profile,
                             const struct buffer *dump, struct buffer *id, struct error *err);

/* Waits until nothing is left to do. False if the monotonic deadline comes first. */
bool courier_flush(struct courier *courier, uint64_t deadline_ns);

struct courier_stats {
    uint64_t delivered, lost;
    uint64_t busy_since_ns; /* monotonic: when the present job began; 0 if idle */
};

struct courier_stats courier_stats(struct courier *courier);

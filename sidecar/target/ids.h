/* Acting under another process's ids, in the calling thread only.
 *
 * The real and saved uid stay ours: that is the way back, and it keeps the other process from
 * tracing or signalling us meanwhile. Signal handlers that run in between run with those ids. */
#pragma once

#include "sidecar/target/process.h"

struct ids_loan {
    bool taken, groups_taken;
    struct process_ids own;
    uint64_t own_caps;
    int parent_death_signal;
};

/* Takes `ids` if they differ from ours and we have CAP_SETUID and CAP_SETGID; otherwise changes
 * nothing. Loans nest. */
void ids_take(struct ids_loan *loan, const struct process_ids *ids);
void ids_return(struct ids_loan *loan);

/* Holds `ids`, where we can, until the end of the scope. */
#define WITH_IDS(ids)                                                                              \
    auto_done(ids_return) struct ids_loan loan_;                                                   \
    ids_take(&loan_, ids)

/* Whether the calling thread has this effective uid and gid. */
bool ids_are_ours(const struct process_ids *ids);

/* The calling thread's effective capabilities: bit N for capability N. */
uint64_t ids_capabilities(void);
bool ids_can_switch(void);

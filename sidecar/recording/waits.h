/* What kind of wait a stack shows, and whether it is contention for a lock. */
#pragma once

#include "sidecar/profile/profile.h"
#include "sidecar/recording/definitions.h"
#include "sidecar/recording/walked.h"

#define WAIT_MAX_CLASS_BYTES 256

struct wait {
    enum thread_state state;
    char *lock_class; /* owned; NULL unless it is contention */
};

struct wait wait_explain(const struct definitions *definitions, const struct wire_change *change,
                         const struct walked *walked);
void wait_done(struct wait *wait);

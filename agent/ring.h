/* Writing records to the shared ring, from any number of signal handlers at once. */
#pragma once

#include <stdbool.h>

#include "agent/wire.h"

struct ring_slot {
    void *payload; /* 8-aligned, with room up to the next multiple of 8 */
    uint64_t position;
    uint32_t payload_bytes;
};

/* Starts fetching what ring_reserve will need. */
void ring_prefetch(void);

/* False if the ring is full. The sidecar reads nothing past a slot until it is committed. */
bool ring_reserve(uint32_t payload_bytes, struct ring_slot *ret_slot);
void ring_commit(const struct ring_slot *slot, enum wire_record_type type);

/* Asks the sidecar to drain now, if it is listening for that. */
void ring_wake(enum wire_wake why);

/* Copies from the JVM's memory, guarded. */
void ring_copy(void *to, uintptr_t from, uint32_t bytes);

/* Gives the name at `text`, in the JVM's memory, a new id. 0 if there is no room. */
uint32_t ring_define_name(uintptr_t text, uint32_t bytes);

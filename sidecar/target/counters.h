/* HotSpot's performance counters. Reading them neither stops nor changes the JVM; what they say is
 * untrusted. */
#pragma once

#include "sidecar/base/buffer.h"
#include "sidecar/target/target.h"

#define COUNTERS_MAX_BYTES (2 << 20) /* the largest PerfDataMemorySize */

/* From a copy of the counters: the text of one of them, or "". */
const char *counters_text(const struct buffer *copy, const char *name);

/* Times count from the JVM's start. */
struct counters_values {
    uint64_t gc_pause_ns, safepoint_ns;
    uint64_t heap_used_bytes, heap_committed_bytes;
};

must_use bool counters_parse(const struct buffer *copy, struct counters_values *ret_values);

struct counters {
    int fd; /* the hsperfdata file, else the JVM's memory, else -1 */
    uint64_t offset;
    struct buffer copy;
};

void counters_init(struct counters *counters, struct target *target);
void counters_done(struct counters *counters);

/* False if there are none to read, as under -XX:-UsePerfData. */
must_use bool counters_read(struct counters *counters, struct counters_values *ret_values);

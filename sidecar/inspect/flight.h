/* The JDK's own Flight Recorder, driven by diagnostic commands. It needs no agent. */
#pragma once

#include "sidecar/base/buffer.h"
#include "sidecar/target/scratch.h"

struct flight_options {
    const char *name;     /* of the recording */
    const char *settings; /* "default", "profile", or a .jfc file in the JVM's container */
    uint64_t max_bytes;   /* the JVM drops the oldest data past this */
    bool keep_secrets;
};

must_use int flight_check(const struct flight_options *options, struct error *err);

/* Starts a recording that runs until it is stopped. */
must_use int flight_start(struct target *target, const struct flight_options *options,
                          struct error *err);

/* Our own copy of a recording: a file mapped into memory, which the kernel can page out. */
struct flight_copy {
    struct buffer bytes; /* not to be grown or freed */
};

void flight_copy_done(struct flight_copy *copy);

/* Copies what has been recorded so far, and stops the recording if asked to. */
must_use int flight_fetch(struct target *target, const struct flight_options *options, bool stop,
                          struct flight_copy *copy, struct error *err);

/* Starts a recording that goes to `file` if the JVM exits, and that stops by itself a while after
 * `duration_ns`, in case we are killed. flight_end_timed stops and copies it. */
must_use int flight_start_timed(const struct scratch *file, const struct flight_options *options,
                                uint64_t duration_ns, struct error *err);
must_use int flight_end_timed(const struct scratch *file, const struct flight_options *options,
                              struct flight_copy *copy, struct error *err);

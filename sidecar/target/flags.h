/* The JVM flags that decide whether it can be attached to. */
#pragma once

#include "sidecar/target/target.h"

struct flags {
    bool known;           /* if not, a flag may be set although it is false here */
    bool attach_disabled; /* -XX:+DisableAttachMechanism */
    bool reduced_signals; /* -Xrs */
};

/* From the JVM's memory where we may read it, else its performance counters and its options. */
struct flags flags_read(struct target *target);

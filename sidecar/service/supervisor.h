/* Keeps a worker process running. A sidecar that exits takes its pod out of service, so the process
 * that Kubernetes watches does nothing else: it parses nothing and talks to nobody. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "sidecar/base/error.h"

/* What a worker is given. */
struct supervision {
    unsigned restarts;
    int stop_fd;              /* readable when it should wind up */
    _Atomic uint64_t *pulses; /* it must keep adding to this, or be taken for hung */
};

struct supervisor_options {
    bool in_pod; /* then only SIGTERM ends it, and any worker that ends is replaced */
    uint64_t hang_ns, grace_ns;
    /* Runs in the child, and returns its exit status. */
    int (*work)(void *context, const struct supervision *supervision);
    void *context;
};

/* Call before starting threads. Returns the status to exit with, or a negative errno. */
must_use int supervisor_run(const struct supervisor_options *options, struct error *err);

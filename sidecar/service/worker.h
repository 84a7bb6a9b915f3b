/* The process that does the work of `serve`, and its small cousin behind `start`. */
#pragma once

#include "sidecar/service/http.h"
#include "sidecar/service/supervisor.h"

/* Already checked, but for what only opening can tell. */
struct worker_settings {
    struct service_settings service; /* with a problem, the worker only reports it */
    const char *selector;
    bool follows;   /* false if it only serves a folder */
    int control_fd; /* listening, or -1 */
    uint64_t grace_ns;

    const struct publish_options *upload;
    const struct publisher *publisher;
    struct spool_options spool;
    const char *store_directory; /* or NULL */
    uint64_t store_bytes;
    struct http_settings http;
};

/* For supervisor_options.work: `untyped` is a struct worker_settings. */
int worker_run(void *untyped, const struct supervision *supervision);

/* Answers the socket until a command has come and gone and no capture is left to collect. */
void worker_hold(struct service *service, int control_fd);

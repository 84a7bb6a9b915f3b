/* A service's state as JSON, which `status`, the web page and the metrics are all drawn from. */
#pragma once

#include "sidecar/service/service.h"

/* Takes `jvms`. NULL if out of memory. */
json_t *status_new(const struct service_settings *settings, const struct follower_totals *totals,
                   uint64_t uptime_ns, json_t *jvms);

/* Adds "store": the folder, how many captures it has, and the newest few. */
void status_add_store(json_t *status, struct store *store);

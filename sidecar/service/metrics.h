/* Prometheus metrics. Anyone may read them, so they hold numbers and no names. */
#pragma once

#include <jansson.h>

#include "sidecar/base/buffer.h"

/* `status` is from service_status. */
void metrics_write(json_t *status, struct buffer *out);

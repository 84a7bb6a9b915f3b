/* Reading points in time, as stores and people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sidecar/base/cleanup.h"

/* 2027-01-02, 2027-01-02T09:30, 2027-01-02 09:30:15.5+01:00. UTC unless a zone is given. */
must_use bool timestamp_parse(const char *text, uint64_t *ret_unix_ns);

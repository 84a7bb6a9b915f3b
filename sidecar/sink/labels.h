/* A capture's labels: a JSON object of strings, small enough to be an object's metadata. */
#pragma once

#include "sidecar/base/error.h"
#include "sidecar/base/text.h"

#define LABELS_MAX_BYTES 880 /* as JSON */

/* Sets one label from "name=value". Bad text, or too much of it, is a usage error that leaves
 * `labels` as it was. */
must_use int labels_add(json_t *labels, const char *pair, struct error *err);

/* The application's version, from a downward API file of the pod's labels, for the caller to free;
 * NULL if the file is missing or has none. */
char *labels_read_version(const char *path);

/* The JDK's events that carry environment variables, system properties or arguments. */
#pragma once

#include "sidecar/base/buffer.h"
#include "sidecar/base/error.h"

bool jfr_is_secret(const char *event);

/* Adds a .jfc file that switches them off, to be applied after any other. */
void jfr_secrets_add_settings(struct buffer *out);

/* Blanks them in an untrusted file, where another recording in the same JVM asked for them. Each
 * becomes an event of no declared type, which readers skip. Fails unless it could read it all. */
must_use int jfr_secrets_blank(struct buffer *file, uint64_t *ret_count, struct error *err);

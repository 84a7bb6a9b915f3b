/* Writing gzip. Reading it is part of input.h. */
#pragma once

#include "sidecar/base/buffer.h"

/* Appends `plain`, compressed for speed. A failure, of `plain` too, sets out->failed. */
void gzip_add(struct buffer *out, const struct buffer *plain);

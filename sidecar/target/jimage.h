/* The options that `jlink --add-options` builds into a runtime's lib/modules file. */
#pragma once

#include "sidecar/base/buffer.h"

/* Appends them, if there are any. False if the file cannot be read or understood. */
must_use bool jimage_read_options(int fd, struct buffer *out);

/* Reads .eh_frame, which is untrusted: damage loses rules, and never disorders them. */
#pragma once

#include "agent/wire.h"
#include "sidecar/native/image.h"
#include "sidecar/native/ranges.h"

/* The extent of each function that has an entry, sorted. Empty if they cannot be read. */
struct ranges unwind_functions(const struct image *image);

/* As native_file_unwind. False if out of memory. */
must_use bool unwind_compile(const struct image *image, struct wire_unwind_row **ret_rows,
                             size_t *ret_count);

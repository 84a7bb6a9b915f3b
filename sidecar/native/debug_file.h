/* Finds a stripped library's symbols where debuggers look for them, inside the target. */
#pragma once

#include "sidecar/native/image.h"
#include "sidecar/native/native.h"

/* The file with the .symtab of `image`, which was loaded from `path`; or NULL. */
struct image *debug_file_open(const struct image *image, const char *path,
                              native_open_fn *open_file, void *context);

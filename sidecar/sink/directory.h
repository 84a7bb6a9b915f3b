/* What the directory sink shares with the spool. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "sidecar/base/cleanup.h"

DEFINE_CLEANUP(DIR *, closedir)

/* Creates each folder in `path` that a slash follows. Returns 0 or -errno, and sets errno. */
must_use int directory_make_parents(const char *path, mode_t mode);

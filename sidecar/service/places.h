/* Where a service keeps its socket and its files when it is not told. */
#pragma once

#include <limits.h>

#include "sidecar/base/error.h"

#define PLACES_CONTROL "/run/flamecar"
#define PLACES_DATA "/var/spool/flamecar"

/* Gives `chosen` if it is not NULL; else `volume` if that is a writable folder; else a folder in
 * /tmp that only this user can enter. With `create`, it exists afterwards. */
must_use int places_find(const char *chosen, const char *volume, bool create,
                         char ret_path[static PATH_MAX], struct error *err);

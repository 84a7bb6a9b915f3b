/* Confines flamecar to the system calls that it uses, since it parses what a target gives it. */
#pragma once

#include "sidecar/base/error.h"

/* Call before starting threads. It cannot be undone, and children inherit it. Any other call then
 * fails with ENOSYS, on which libc falls back to an older one. No program can be executed. */
must_use int seccomp_confine(struct error *err);

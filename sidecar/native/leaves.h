/* Rules for HotSpot's assembly routines, such as SpinPause, which are hot and have no unwind data.
 * They never move the stack pointer. */
#pragma once

#include "agent/wire.h"
#include "sidecar/native/symbols.h"

/* Adds to libjvm's sorted rows, which may move. Out of memory, it leaves some out. */
void leaves_add(struct symbols *symbols, struct wire_unwind_row **rows, size_t *count);

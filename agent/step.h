/* One step for each kind of frame: it emits the current frame and moves to the caller. It gives
 * GO_ON, or why the walk ends. A step that opens a fork reports itself lost, which sends the walk
 * to the first guess. */
#pragma once

#include "agent/trail.h"

enum wire_end step_native(struct walk *w);

/* A call into Java. Above it lie the native frames that made it, then perhaps more Java. */
enum wire_end step_entry(struct walk *w);

enum wire_end step_interpreted(struct walk *w);

enum wire_end step_compiled(struct walk *w, const struct blob *blob);

enum wire_end step_stub(struct walk *w, const struct blob *blob);

/* The fast path: a run of compiled frames whose return addresses are in the cache. */
bool step_cached(struct walk *w, unsigned room);

bool step_is_continuation(const struct blob *blob, const char *name);

/* Watching what each thread does when it is not running, for wall-clock and lock profiles.
 *
 * No thread is signalled or made to do anything. The control thread looks at each from outside,
 * and tells the sidecar only of changes. It walks a blocked thread's stack from its Java frame
 * anchor, and the walk counts only if the thread's CPU clock shows that it did not run meanwhile.
 */
#pragma once

#include <stdint.h>

/* Forgets what the sidecar has been told, so that the next look reports every thread. */
void watch_reset(void);

/* Looks at every thread once. `interval_ns` is the usual time between looks. */
void watch_look(uint64_t interval_ns);

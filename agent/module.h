/* Native code, as the sidecar has described it in the shared block. Signal-safe. The block may
 * hold anything: a wrong entry breaks a stack, and nothing else. */
#pragma once

#include "agent/arch.h"

/* Starts fetching what module_find will need. */
void module_prefetch(void);

/* Copies out the module that holds `pc`, if it is still the one that the sidecar saw. */
bool module_find(uintptr_t pc, struct wire_module *ret_module);

/* Only the rules for return addresses are cached: an interrupted address seldom comes again. */
struct wire_unwind_row module_rule(const struct wire_module *module, uintptr_t pc, bool is_return);

/* Starts fetching the rules of the callers that the frame pointers lead to, as in libjvm. */
void module_scout(const struct wire_module *module, struct frame frame);

/* Native code, as the sidecar has described it in the shared block. Signal-safe. The block may
 * hold anything: a wrong entry breaks a stack, and nothing else. */
#pragma once

#include <stdbool.h>

#include "agent/wire.h"

/* Copies out the module that holds `pc`, if it is still the one that the sidecar saw. */
bool module_find(uintptr_t pc, struct wire_module *ret_module);

struct wire_unwind_row module_rule(const struct wire_module *module, uintptr_t pc);

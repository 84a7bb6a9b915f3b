/* The saved profiles that convert and diff read. */
#pragma once

#include "cmd/output.h"
#include "cmd/selection.h"

struct input_options {
    const char *events; /* -e, or NULL */
    struct selection_options selection;
};

extern const struct option_group input_option_group;

/* Bits of 1 << event; 0 without -e. */
must_use int inputs_events(const struct input_options *options, unsigned *ret_events,
                           struct error *err);

/* Reads and merges files, "-" for standard input, and selections from folders and stores. Fails
 * if they hold none of the events that -e names. */
must_use int inputs_load(const struct input_options *options, char *const *operands, size_t count,
                         struct profile **ret_profile, struct error *err);

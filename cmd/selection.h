/* Choosing among stored captures, for ls, convert and diff.
 *
 * An operand is a store's URL, which may end in conditions of its own, so that diff can take two
 * selections from one store: s3://bucket/shop/#version=41,reason=schedule. A name there is one of
 * the options, or else a label; it overrides the option of that name. */
#pragma once

#include "cmd/options.h"
#include "sidecar/sink/catalog.h"

struct selection_options {
    const char *since, *until;
    struct text_list labels;
    const char *reason, *namespace, *workload, *pod, *container;
    uint64_t limit; /* 0 for all */
    struct sink_options sink;
};

extern const struct option_group selection_option_group;

/* Whether an operand is a URL, as opposed to a local path. */
bool selection_is_url(const char *operand);

/* Whether any option narrows the choice: if so, a local folder should come here too. */
bool selection_is_narrowed(const struct selection_options *options);

/* Starts zeroed and ends with selection_done, on failure too. */
struct selection {
    struct sink *sink;
    struct catalog catalog;
    struct buffer conditions; /* those in force, for a person to read; empty if none */
};

/* `operand` may also be a local folder. Finding nothing is not an error. */
must_use int selection_find(const struct selection_options *options, const char *operand,
                            struct selection *out, struct error *err);
void selection_done(struct selection *selection);
#define auto_selection auto_done(selection_done) struct selection

/* `location` holds no secrets, so use it in messages in place of the operand. */
typedef int selection_visitor(void *context, const char *location, const void *bytes, size_t size,
                              struct error *err);

/* Visits each capture once, oldest first and on this thread, in the fullest format that it was
 * stored in: hand the bytes to format_read_bytes. Finding nothing is an error. */
must_use int selection_fetch(const struct selection_options *options, const char *operand,
                             selection_visitor *visit, void *context, struct error *err);

/* Reports for a terminal. */
#pragma once

#include "sidecar/format/format.h"

/* Whose profile it is, how far it can be trusted, and the hottest methods. */
format_write_fn text_write_short;
/* The summary alone. */
format_write_fn text_write_json;

format_write_fn text_write_flat, text_write_graph, text_write_tree, text_write_traces;
format_diff_fn text_write_diff;

/* One line: the target, the time and the reason. Adds nothing if none is known. */
void text_add_identity(struct buffer *out, const struct summary *summary);
/* A line for each reason to doubt the profile, with its fix. */
void text_add_cautions(struct buffer *out, const struct summary *summary);

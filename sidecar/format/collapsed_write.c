#include <inttypes.h>

#include "sidecar/format/amount.h"
#include "sidecar/format/collapsed.h"
#include "sidecar/profile/tree.h"

/* A semicolon inside a name, as in a method descriptor, would split the frame. */
static void add_name(struct buffer *line, const char *name)
{
    size_t start = line->size;
    buffer_add_text(line, name);
    for (uint8_t *c = line->data + start;
         (c = memchr(c, ';', line->size - (size_t)(c - line->data)));)
        *c = '|';
}

static int write_event(const struct profile *before, const struct profile *view, enum event event,
                       const struct report_options *options, struct buffer *out, struct error *err)
{
    auto_tree tree = {0};
    if (tree_build(&tree, view, before, event, options->reverse, err) < 0)
        return error_status(err);
    auto_free size_t *ends = calloc(tree.max_depth + 1, sizeof *ends);
    auto_buffer line = {0};
    if (!ends || !buffer_reserve(&line, 0))
        return error_memory(err);
    /* Counts of different events must never add up in one frame. */
    if (!before && profile_events(view) != 1U << event)
        buffer_printf(&line, "[%s];", event_name(event));
    ends[0] = line.size;

    uint64_t unit = amount_unit(view, event, options), running = 0, running_before = 0;
    uint64_t unit_before = before ? amount_unit(before, event, options) : 1;
    for (uint32_t i = 1; i < tree.count && !line.failed; i++) {
        const struct tree_node *node = &tree.nodes[i];
        line.size = ends[node->depth - 1];
        add_name(&line, tree_name(&tree, node->name));
        uint64_t count = node->self ? amount_next(&running, node->self, unit) : 0;
        uint64_t old = before ? amount_next(&running_before, tree.before[i].self, unit_before) : 0;
        if (count || old) {
            buffer_add(out, line.data, line.size);
            if (before)
                buffer_printf(out, " %" PRIu64, old);
            buffer_printf(out, " %" PRIu64 "\n", count);
            report_drain(options, out);
        }
        buffer_add_byte(&line, ';');
        ends[node->depth] = line.size;
    }
    return line.failed ? error_memory(err) : 0;
}

int collapsed_write(const struct profile *view, const struct report_options *options,
                    struct buffer *out, struct error *err)
{
    for (enum event event = 0; event < EVENT_KINDS; event++)
        if ((profile_events(view) >> event & 1) &&
            write_event(NULL, view, event, options, out, err) < 0)
            return error_status(err);
    return 0;
}

int collapsed_write_diff(const struct profile *before, const struct profile *after,
                         const struct report_options *options, struct buffer *out,
                         struct error *err)
{
    return write_event(before, after, profile_main_event(after), options, out, err);
}

/* The text reports that list methods: flat and graph. */
#include <inttypes.h>

#include "sidecar/format/text.h"
#include "sidecar/format/text_page.h"
#include "sidecar/profile/methods.h"

static int add_flat(struct text_page *page, struct error *err)
{
    const struct tree *tree = &page->tree;
    auto_free struct method *methods = methods_of(tree);
    if (!methods)
        return error_memory(err);
    methods_sort_by_self(methods, tree->names.count);
    buffer_printf(page->out, "%7s %7s %8s %12s  method\n", "total", "self", "children",
                  page->unit_name);
    uint64_t running = 0;
    for (uint32_t i = 0; i < tree->names.count && i < page->rows && methods[i].now.total; i++) {
        struct tree_weights weights = methods[i].now;
        buffer_printf(page->out, "%6.2f%% %6.2f%% %7.2f%% %12" PRIu64 "  %s\n",
                      text_page_percent(page, weights.total), text_page_percent(page, weights.self),
                      text_page_percent(page, weights.total - weights.self),
                      amount_next(&running, weights.self, page->unit),
                      tree_name(tree, methods[i].name));
    }
    text_page_add_rest(page, running);
    return 0;
}

int text_write_flat(const struct profile *view, const struct report_options *options,
                    struct buffer *out, struct error *err)
{
    return text_pages("Flat profile", add_flat, false, view, options, out, err);
}

struct call {
    uint32_t ends[2]; /* names: the caller and the callee */
    uint32_t counted_until;
    uint64_t weight;
};

enum end {
    CALLER,
    CALLEE,
};

/* The calls, sorted by one of their ends and then heaviest first. */
struct call_list {
    struct call *calls;
    uint32_t *starts; /* by name, and one more */
};

static void call_list_done(struct call_list *list)
{
    free(list->calls);
    free(list->starts);
}

static int compare_calls(const void *left, const void *right, void *end_pointer)
{
    const struct call *a = left, *b = right;
    enum end end = *(enum end *)end_pointer;
    if (a->ends[end] != b->ends[end])
        return a->ends[end] < b->ends[end] ? -1 : 1;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->ends[!end] > b->ends[!end]) - (a->ends[!end] < b->ends[!end]);
}

/* A call that recurs within one stack counts once. */
static bool list_calls(struct call_list *list, const struct tree *tree, enum end end)
{
    auto_intern pairs = {0};
    size_t capacity = 0;
    list->starts = calloc(tree->names.count + 1, sizeof *list->starts);
    if (!list->starts || !array_reserve(list->calls, capacity, 1))
        return false;
    for (uint32_t i = 1; i < tree->count; i++) {
        const struct tree_node *node = &tree->nodes[i];
        if (!node->parent)
            continue;
        struct call call = {{tree->nodes[node->parent].name, node->name}};
        uint32_t known = pairs.count, id = intern_add(&pairs, call.ends, sizeof call.ends);
        if (id == INTERN_NONE || !array_reserve(list->calls, capacity, (size_t)id + 1))
            return false;
        if (id == known) {
            list->calls[id] = call;
            list->starts[call.ends[end] + 1]++;
        }
        if (i >= list->calls[id].counted_until) {
            list->calls[id].counted_until = node->end;
            list->calls[id].weight += node->total;
        }
    }
    qsort_r(list->calls, pairs.count, sizeof *list->calls, compare_calls, &end);
    for (uint32_t name = 0; name < tree->names.count; name++)
        list->starts[name + 1] += list->starts[name];
    return true;
}

static void add_calls(struct text_page *page, const struct call_list *list, uint32_t name,
                      enum end shown)
{
    for (uint32_t i = list->starts[name]; i < list->starts[name + 1]; i++) {
        const struct call *call = &list->calls[i];
        buffer_printf(page->out, "%6.2f%% %7s %12" PRIu64 "      %s %s\n",
                      text_page_percent(page, call->weight), "",
                      amount_round(call->weight, page->unit), shown == CALLER ? "from" : "  to",
                      tree_name(&page->tree, call->ends[shown]));
    }
}

static int add_graph(struct text_page *page, struct error *err)
{
    const struct tree *tree = &page->tree;
    auto_done(call_list_done) struct call_list by_caller = {0};
    auto_done(call_list_done) struct call_list by_callee = {0};
    auto_free struct method *methods = methods_of(tree);
    if (!methods || !list_calls(&by_caller, tree, CALLER) || !list_calls(&by_callee, tree, CALLEE))
        return error_memory(err);
    methods_sort_by_total(methods, tree->names.count);
    buffer_printf(page->out, "%7s %7s %12s  method, with callers above and callees below\n",
                  "total", "self", page->unit_name);
    for (uint32_t i = 0; i < tree->names.count && i < page->rows && methods[i].now.total; i++) {
        const struct method *method = &methods[i];
        buffer_add_text(page->out, "----------------------------\n");
        add_calls(page, &by_callee, method->name, CALLER);
        buffer_printf(page->out, "%6.2f%% %6.2f%% %12" PRIu64 "  %s\n",
                      text_page_percent(page, method->now.total),
                      text_page_percent(page, method->now.self),
                      amount_round(method->now.total, page->unit), tree_name(tree, method->name));
        add_calls(page, &by_caller, method->name, CALLEE);
    }
    return 0;
}

int text_write_graph(const struct profile *view, const struct report_options *options,
                     struct buffer *out, struct error *err)
{
    return text_pages("Call graph", add_graph, false, view, options, out, err);
}

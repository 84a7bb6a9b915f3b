#include "sidecar/profile/methods.h"

struct method *methods_of(const struct tree *tree)
{
    auto_free struct method *methods = calloc(tree->names.count, sizeof *methods);
    /* Nodes before this one lie under a call to the same method that has been counted. */
    auto_free uint32_t *counted_until = calloc(tree->names.count, sizeof *counted_until);
    if (!methods || !counted_until)
        return NULL;
    for (uint32_t name = 0; name < tree->names.count; name++)
        methods[name].name = name;
    for (uint32_t i = 1; i < tree->count; i++) {
        const struct tree_node *node = &tree->nodes[i];
        struct tree_weights before = tree->before ? tree->before[i] : (struct tree_weights){0};
        struct method *method = &methods[node->name];
        method->now.self += node->self;
        method->before.self += before.self;
        if (i >= counted_until[node->name]) {
            counted_until[node->name] = node->end;
            method->now.total += node->total;
            method->before.total += before.total;
        }
    }
    return take_ptr(&methods);
}

static int heavier_first(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int compare_total(const void *left, const void *right)
{
    const struct method *a = left, *b = right;
    return heavier_first(a->now.total, b->now.total) ?: heavier_first(b->name, a->name);
}

static int compare_self(const void *left, const void *right)
{
    const struct method *a = left, *b = right;
    return heavier_first(a->now.self, b->now.self) ?: compare_total(a, b);
}

void methods_sort_by_self(struct method *methods, size_t count)
{
    qsort(methods, count, sizeof *methods, compare_self);
}

void methods_sort_by_total(struct method *methods, size_t count)
{
    qsort(methods, count, sizeof *methods, compare_total);
}

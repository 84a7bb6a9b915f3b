/* Sorting the stacks puts those with a common start side by side, so one pass builds the tree with
 * no lookups. */
#include "sidecar/profile/tree.h"

#include <stddef.h>
#include <sys/param.h>

/* What the tree needs of a profile's frame. */
struct label {
    uint32_t name, kind;
};

struct path {
    const uint32_t *root; /* its frames are root[0], root[step], ... */
    const struct label *labels;
    uint64_t weight;
    uint32_t depth;
    bool before;
};

/* A node that may still gain descendants. */
struct open_node {
    uint32_t node;
    uint64_t kinds[FRAME_KINDS];
};

struct builder {
    struct tree *tree;
    size_t node_capacity, before_capacity;
    bool two_sided;
    ptrdiff_t step;
    struct path *paths;
    size_t path_count, path_capacity;
    struct label *labels[2];
    struct open_node *open;
    uint32_t open_depth;
};

static void builder_done(struct builder *builder)
{
    free(builder->paths);
    free(builder->labels[0]);
    free(builder->labels[1]);
    free(builder->open);
}

void tree_done(struct tree *tree)
{
    free(tree->nodes);
    free(tree->before);
    intern_done(&tree->names);
    *tree = (struct tree){0};
}

struct named_label {
    const char *name;
    struct label *label;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct named_label *)a)->name, ((const struct named_label *)b)->name);
}

static bool label_frames(struct builder *builder, const struct profile *const sides[2])
{
    size_t count = 0, most = profile_frame_count(sides[0]);
    most += sides[1] ? profile_frame_count(sides[1]) : 0;
    auto_free struct named_label *all = malloc(most * sizeof *all);
    for (size_t side = 0; side < 2 && sides[side]; side++) {
        struct label *labels = calloc(profile_frame_count(sides[side]), sizeof *labels);
        builder->labels[side] = labels;
        if (!all || !labels)
            return false;
        for (uint32_t id = 0; id < profile_frame_count(sides[side]); id++) {
            struct frame frame = profile_frame(sides[side], id);
            labels[id].kind = frame.kind;
            all[count++] =
                (struct named_label){profile_string(sides[side], frame.name, NULL), &labels[id]};
        }
    }
    qsort(all, count, sizeof *all, compare_names);
    for (size_t i = 0; i < count; i++) {
        all[i].label->name = intern_add(&builder->tree->names, all[i].name, strlen(all[i].name));
        if (all[i].label->name == INTERN_NONE)
            return false;
    }
    return true;
}

static bool collect_paths(struct builder *builder, const struct profile *view, enum event event,
                          bool before)
{
    auto_free uint64_t *weights = calloc(profile_stack_count(view), sizeof *weights);
    if (!weights || !array_reserve(builder->paths, builder->path_capacity,
                                   builder->path_count + profile_stack_count(view)))
        return false;
    size_t count;
    const struct sample *samples = profile_samples(view, &count);
    for (size_t i = 0; i < count; i++)
        if (samples[i].event == event)
            weights[samples[i].stack] += samples[i].weight;
    for (uint32_t id = 0; id < profile_stack_count(view); id++) {
        if (!weights[id])
            continue;
        size_t depth;
        const uint32_t *frames = profile_stack(view, id, &depth);
        builder->paths[builder->path_count++] =
            (struct path){builder->step < 0 && depth ? frames + depth - 1 : frames,
                          builder->labels[before], weights[id], (uint32_t)depth, before};
        builder->tree->max_depth = MAX(builder->tree->max_depth, (uint32_t)depth);
    }
    return true;
}

static struct label label_at(const struct path *path, ptrdiff_t step, uint32_t position)
{
    return path->labels[path->root[step * position]];
}

static int compare_paths(const void *left, const void *right, void *step_pointer)
{
    const struct path *a = left, *b = right;
    ptrdiff_t step = *(ptrdiff_t *)step_pointer;
    for (uint32_t i = 0, common = MIN(a->depth, b->depth); i < common; i++) {
        uint32_t a_name = label_at(a, step, i).name, b_name = label_at(b, step, i).name;
        if (a_name != b_name)
            return a_name < b_name ? -1 : 1;
    }
    return (a->depth > b->depth) - (a->depth < b->depth);
}

static bool open_node(struct builder *builder, uint32_t name)
{
    struct tree *tree = builder->tree;
    size_t wanted = (size_t)tree->count + 1;
    if (!array_reserve(tree->nodes, builder->node_capacity, wanted))
        return false;
    if (builder->two_sided) {
        if (!array_reserve(tree->before, builder->before_capacity, wanted))
            return false;
        tree->before[tree->count] = (struct tree_weights){0};
    }
    uint32_t depth = builder->open_depth++;
    tree->nodes[tree->count] =
        (struct tree_node){.name = name,
                           .parent = depth ? builder->open[depth - 1].node : 0,
                           .depth = (uint16_t)depth};
    builder->open[depth] = (struct open_node){.node = tree->count++};
    return true;
}

static void close_nodes(struct builder *builder, uint32_t keep)
{
    struct tree *tree = builder->tree;
    while (builder->open_depth > keep) {
        const struct open_node *open = &builder->open[--builder->open_depth];
        struct tree_node *node = &tree->nodes[open->node];
        uint8_t heaviest = 0;
        for (uint8_t kind = 1; kind < FRAME_KINDS; kind++)
            heaviest = open->kinds[kind] > open->kinds[heaviest] ? kind : heaviest;
        node->kind = heaviest;
        node->end = tree->count;
        node->total += node->self;
        if (open->node)
            tree->nodes[node->parent].total += node->total;
        if (tree->before)
            tree->before[open->node].total += tree->before[open->node].self;
        if (tree->before && open->node)
            tree->before[node->parent].total += tree->before[open->node].total;
    }
}

static bool add_path(struct builder *builder, const struct path *path)
{
    struct tree *tree = builder->tree;
    for (uint32_t depth = 1; depth <= path->depth; depth++) {
        struct label label = label_at(path, builder->step, depth - 1);
        if (depth >= builder->open_depth ||
            tree->nodes[builder->open[depth].node].name != label.name) {
            close_nodes(builder, depth);
            if (!open_node(builder, label.name))
                return false;
        }
        builder->open[depth].kinds[label.kind] += path->weight;
    }
    uint32_t leaf = builder->open[path->depth].node;
    *(path->before ? &tree->before[leaf].self : &tree->nodes[leaf].self) += path->weight;
    return true;
}

int tree_build(struct tree *tree, const struct profile *view, const struct profile *before,
               enum event event, bool reverse, struct error *err)
{
    auto_done(builder_done) struct builder builder = {
        .tree = tree, .two_sided = before, .step = reverse ? -1 : 1};
    if (!label_frames(&builder, (const struct profile *const[]){view, before}) ||
        !collect_paths(&builder, view, event, false) ||
        (before && !collect_paths(&builder, before, event, true)))
        return error_memory(err);
    if (builder.path_count)
        qsort_r(builder.paths, builder.path_count, sizeof *builder.paths, compare_paths,
                &builder.step);

    builder.open = malloc((tree->max_depth + 1) * sizeof *builder.open);
    if (!builder.open || !open_node(&builder, 0))
        return error_memory(err);
    for (size_t i = 0; i < builder.path_count; i++)
        if (!add_path(&builder, &builder.paths[i]))
            return error_memory(err);
    close_nodes(&builder, 0);
    return 0;
}

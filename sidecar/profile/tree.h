/* One event's stacks merged into a call tree, by frame name. */
#pragma once

#include "sidecar/profile/profile.h"

struct tree_node {
    uint64_t total, self; /* weights */
    uint32_t name;        /* see tree_name */
    uint32_t parent;
    uint32_t end; /* its descendants are the nodes after it and before this one */
    uint16_t depth;
    uint8_t kind; /* the enum frame_kind that has the most weight here */
};

struct tree_weights {
    uint64_t total, self;
};

/* Nodes are in depth-first order, children by name. Node 0 is the root, with the empty name. The
 * children of n are: for (c = n + 1; c < nodes[n].end; c = nodes[c].end). */
struct tree {
    struct tree_node *nodes;
    struct tree_weights *before; /* for each node, in a tree of two profiles; else NULL */
    uint32_t count;
    uint32_t max_depth;
    struct intern names; /* ids are in the byte order of the names */
};

void tree_done(struct tree *tree);
#define auto_tree auto_done(tree_done) struct tree

/* Fills a zeroed tree from a view. `before` may be NULL; with it, the tree holds the stacks of
 * both, and code that vanished has a total of 0. `reverse` puts the leaves at the root. */
must_use int tree_build(struct tree *tree, const struct profile *view, const struct profile *before,
                        enum event event, bool reverse, struct error *err);

static inline const char *tree_name(const struct tree *tree, uint32_t name)
{
    return intern_get(&tree->names, name, NULL);
}

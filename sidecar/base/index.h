/* A hash index over items that the caller keeps in an array of its own.
 *
 *     struct index_probe probe = index_probe(&index, hash);
 *     for (uint32_t item; index_next(&probe, &item);)
 *         if (same(items[item], wanted))
 *             return item;
 *     index_add(&index, hash, new_item);
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sidecar/base/cleanup.h"

struct index_slot {
    uint32_t hash, item_plus_one;
};

struct index {
    struct index_slot *slots;
    uint32_t mask, count;
};

struct index_probe {
    const struct index *index;
    uint32_t hash, at;
};

/* Seeded afresh in each process, so that input cannot be crafted to collide. */
uint32_t index_hash(const void *bytes, size_t size);

static inline struct index_probe index_probe(const struct index *index, uint32_t hash)
{
    return (struct index_probe){index, hash, hash};
}

/* Yields each item that was added with this hash. */
static inline bool index_next(struct index_probe *probe, uint32_t *ret_item)
{
    while (probe->index->slots) {
        struct index_slot slot = probe->index->slots[probe->at++ & probe->index->mask];
        if (!slot.item_plus_one)
            break;
        if (slot.hash == probe->hash) {
            *ret_item = slot.item_plus_one - 1;
            return true;
        }
    }
    return false;
}

must_use bool index_add(struct index *index, uint32_t hash, uint32_t item);
void index_done(struct index *index);

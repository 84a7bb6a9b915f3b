#include "sidecar/base/index.h"

#include <string.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t seed;

static __attribute__((constructor)) void choose_seed(void)
{
    /* Hashed, since libc takes its stack canary from the same 16 bytes. */
    seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
}

uint32_t index_hash(const void *bytes, size_t size)
{
    return (uint32_t)XXH3_64bits_withSeed(bytes, size, seed);
}

static void place(struct index *index, struct index_slot slot)
{
    uint32_t at = slot.hash;
    while (index->slots[at & index->mask].item_plus_one)
        at++;
    index->slots[at & index->mask] = slot;
}

static bool grow(struct index *index)
{
    if (index->mask >= UINT32_MAX / 2)
        return false;
    struct index grown = {.mask = index->slots ? index->mask * 2 + 1 : 63, .count = index->count};
    grown.slots = calloc((size_t)grown.mask + 1, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; index->slots && i <= index->mask; i++)
        if (index->slots[i].item_plus_one)
            place(&grown, index->slots[i]);
    free(index->slots);
    *index = grown;
    return true;
}

bool index_add(struct index *index, uint32_t hash, uint32_t item)
{
    if ((!index->slots || index->count >= index->mask - index->mask / 3) && !grow(index))
        return false;
    place(index, (struct index_slot){hash, item + 1});
    index->count++;
    return true;
}

void index_done(struct index *index)
{
    free(index->slots);
    *index = (struct index){0};
}

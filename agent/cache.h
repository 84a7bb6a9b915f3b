/* Fixed, lock-free caches of two-word entries, four to a cache line. Any thread may overwrite any
 * entry at any time. The key is stored mixed with the value, so a torn entry matches nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    CACHE_WAYS = 4
};

struct cache_entry {
    uint64_t key, value; /* a value is never 0 */
};

struct cache_line {
    _Alignas(64) struct cache_entry ways[CACHE_WAYS];
};

struct cache {
    struct cache_line *lines;
    unsigned bits;     /* of the line number */
    uint64_t key_mask; /* the key's other bits are carried, not compared */
};

static inline uint64_t cache_mix(uint64_t word)
{
    word *= UINT64_C(0x9e3779b97f4a7c15);
    return word ^ word >> 32;
}

static inline struct cache_entry *cache_ways(struct cache cache, uint64_t key)
{
    return cache.lines[(key & cache.key_mask) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - cache.bits)]
        .ways;
}

static inline struct cache_entry cache_load(const struct cache_entry *way)
{
    uint64_t value = __atomic_load_n(&way->value, __ATOMIC_ACQUIRE);
    return (struct cache_entry){__atomic_load_n(&way->key, __ATOMIC_RELAXED) ^ cache_mix(value),
                                value};
}

/* The entry for `key`; its value is 0 if there is none. */
static inline struct cache_entry cache_get(struct cache cache, uint64_t key)
{
    const struct cache_entry *ways = cache_ways(cache, key);
    for (unsigned i = 0; i < CACHE_WAYS; i++) {
        struct cache_entry entry = cache_load(&ways[i]);
        if (!((entry.key ^ key) & cache.key_mask))
            return entry;
    }
    return (struct cache_entry){0};
}

/* Replaces the entry with the same key, else an empty one, else one at random. A value of 0
 * removes the key. */
static inline void cache_put(struct cache cache, uint64_t key, uint64_t value)
{
    struct cache_entry *ways = cache_ways(cache, key);
    struct cache_entry *way = &ways[(cache_mix(value) >> 20) % CACHE_WAYS];
    for (unsigned i = CACHE_WAYS; i--;) {
        struct cache_entry entry = cache_load(&ways[i]);
        if (!entry.value)
            way = &ways[i];
        if (!((entry.key ^ key) & cache.key_mask)) {
            way = &ways[i];
            break;
        }
    }
    __atomic_store_n(&way->key, key ^ cache_mix(value), __ATOMIC_RELAXED);
    __atomic_store_n(&way->value, value, __ATOMIC_RELEASE);
}

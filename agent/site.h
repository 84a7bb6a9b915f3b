/* The return-address cache. A site is an address in generated code; its inlining and names are
 * sent to the sidecar once, and afterwards a frame costs one look-up. Signal-safe.
 *
 * HotSpot reuses code addresses, and a freed blob's header can stay readable while newer code lies
 * over its tail. So a hit holds only if the block is in use, has the same length, and has the same
 * compile id. */
#pragma once

#include "agent/clock.h"
#include "agent/code.h"
#include "agent/method.h"
#include "agent/session.h"

union site_value {
    struct {
        uint64_t id : 22;
        uint64_t frame_words : 12; /* 0 unless the address is one that calls return to */
        uint64_t blob_distance : 22;
        uint64_t block_length : 8; /* its low bits */
    };
    uint64_t word;
};

/* A place in an nmethod on its way to an id. A point with no scope stands for the nmethod's own
 * method, with no line. */
struct new_site {
    struct blob blob;
    struct debug_point point;
    bool is_return;
    uint32_t word;  /* the caller's own */
    uint32_t depth; /* of its inlining */
    uint32_t id;    /* 0 if the blob makes no sense, METHOD_NO_ROOM if it could not be defined */
};

/* A key is the offset in the code cache, under the blob's identity. */
static inline struct cache site_cache(void)
{
    return (struct cache){session.caches->sites, SITE_CACHE_BITS, UINT32_MAX};
}

static inline struct cache_entry site_find(uintptr_t pc)
{
    return cache_get(site_cache(), pc - vm.code.begin);
}

static inline uintptr_t site_blob(struct cache_entry entry)
{
    return vm.code.begin + (uint32_t)entry.key -
           (union site_value){.word = entry.value}.blob_distance;
}

/* Starts the reads that site_holds will make. */
static inline void site_prefetch(struct cache_entry entry)
{
    __builtin_prefetch((const void *)(site_blob(entry) - vm.block.size));
    __builtin_prefetch((const void *)(site_blob(entry) + vm.nmethod.compile_id));
}

static inline bool site_block_holds(struct cache_entry entry)
{
    uintptr_t block = site_blob(entry) - vm.block.size;
    return (peek8(block + vm.block.used) == 1) &
           (peek8(block) == (union site_value){.word = entry.value}.block_length);
}

/* For an entry in an nmethod. */
static inline bool site_holds(struct cache_entry entry)
{
    return site_block_holds(entry) &
           (peek32(site_blob(entry) + vm.nmethod.compile_id) == entry.key >> 32);
}

static inline void site_evict(struct cache_entry entry)
{
    cache_put(site_cache(), entry.key, 0);
}

/* The id of a site that has been defined already; otherwise 0. */
uint32_t site_recall(const struct new_site *site);

/* Defining takes two steps, so that the methods of several sites can be identified together. The
 * first lists a site's methods, at most WIRE_MAX_INLINING, and sets its depth. The second sets its
 * id; `still` is for the thread whose stack it is on. */
void site_list_methods(struct new_site *site, struct sighting *methods);
void site_define(struct new_site *site, const struct sighting *methods, struct still still);

/* An id, as in new_site. */
uint32_t site_of_stub(const struct blob *blob, uintptr_t pc);

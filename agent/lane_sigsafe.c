#include "agent/lane.h"

#include <poll.h>
#include <sys/mman.h>

enum {
    LANES = 64,
    MAX_PAGE_BYTES = 65536
};

/* Only the pages that walks reach are ever resident, and the first free lane is always taken. */
static _Alignas(MAX_PAGE_BYTES) struct walk walks[LANES];
static uint64_t free_lanes; /* one bit each */
static uint64_t closed_lanes = UINT64_MAX;

struct lane_losses lane_losses;

struct walk *lane_take(void)
{
    uint64_t lanes = __atomic_load_n(&free_lanes, __ATOMIC_RELAXED);
    for (unsigned i = 0; lanes && i < LANES; i++)
        if (__atomic_compare_exchange_n(&free_lanes, &lanes, lanes & (lanes - 1), false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return &walks[__builtin_ctzll(lanes)];
    return NULL;
}

void lane_give(struct walk *walk)
{
    __atomic_fetch_or(&free_lanes, UINT64_C(1) << (walk - walks), __ATOMIC_RELEASE);
}

void lanes_open(void)
{
    __atomic_fetch_or(&free_lanes, closed_lanes, __ATOMIC_RELEASE);
    closed_lanes = 0;
}

void lanes_close(void)
{
    while ((closed_lanes |= __atomic_exchange_n(&free_lanes, 0, __ATOMIC_ACQUIRE)) != UINT64_MAX)
        poll(NULL, 0, 1);
}

void lanes_release(void)
{
    madvise(walks, sizeof walks / MAX_PAGE_BYTES * MAX_PAGE_BYTES, MADV_DONTNEED);
}

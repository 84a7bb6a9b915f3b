/* A compact index of ranges of file addresses: functions, by their symbols or unwind entries. */
#pragma once

#include "sidecar/base/buffer.h"

/* Ten times as many functions as libjvm has. Any more stay nameless. */
#define RANGES_MAX 500000

struct range {
    uint32_t start, size;
    uint32_t value; /* the owner's */
};

struct ranges {
    struct range *items;
    size_t count, capacity;
};

void ranges_done(struct ranges *ranges);
#define auto_ranges auto_done(ranges_done) struct ranges

/* Leaves out a range that ends past 4 GB. False if there is no room for more. */
must_use bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t size, uint32_t value);

/* Sorts by start, keeping the order of equals. Out of memory, it empties the index. */
void ranges_sort(struct ranges *ranges);

/* How many of the sorted ranges start at or before the address. */
size_t ranges_count_to(const struct ranges *ranges, uint64_t address);

static inline bool range_covers(const struct range *range, uint64_t address)
{
    return address - range->start < range->size;
}

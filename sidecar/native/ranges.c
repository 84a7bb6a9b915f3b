#include "sidecar/native/ranges.h"

#define DIGIT_BITS 11
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)

void ranges_done(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){0};
}

bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t size, uint32_t value)
{
    if (start > UINT32_MAX || size > UINT32_MAX - start)
        return true;
    if (ranges->count == RANGES_MAX ||
        !array_reserve(ranges->items, ranges->capacity, ranges->count + 1))
        return false;
    ranges->items[ranges->count++] = (struct range){(uint32_t)start, (uint32_t)size, value};
    return true;
}

/* A radix sort, since the first sample waits for it: qsort would take longer than all the rest. */
void ranges_sort(struct ranges *ranges)
{
    if (!ranges->count)
        return;
    struct range *from = ranges->items, *to = calloc(ranges->count, sizeof *to);
    if (!to)
        return ranges_done(ranges);
    for (unsigned shift = 0; shift < 32; shift += DIGIT_BITS) {
        uint32_t next[DIGIT_MASK + 2] = {0};
        for (size_t i = 0; i < ranges->count; i++)
            next[(from[i].start >> shift & DIGIT_MASK) + 1]++;
        for (size_t digit = 0; digit < DIGIT_MASK; digit++)
            next[digit + 1] += next[digit];
        for (size_t i = 0; i < ranges->count; i++)
            to[next[from[i].start >> shift & DIGIT_MASK]++] = from[i];
        struct range *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    ranges->items = from;
    ranges->capacity = ranges->count;
}

size_t ranges_count_to(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

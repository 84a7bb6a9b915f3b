#include "sidecar/profile/timeline.h"

#include <sys/param.h>

#include "sidecar/base/clock.h"

/* Doubling this reaches one second exactly. */
#define FIRST_BUCKET_NS (NS_PER_S / 16)

void timeline_done(struct timeline *timeline)
{
    free(timeline->samples);
    free(timeline->points);
}

struct likeness {
    uint64_t bucket;
    uint32_t stack, thread, source, kind;
};

static struct likeness likeness_of(const struct sample *s, uint64_t bucket_ns)
{
    return (struct likeness){s->time_ns / bucket_ns, s->stack, s->thread, s->source,
                             (uint32_t)(s->event << 16 | s->flags << 8 | s->state)};
}

static uint32_t add_saturating(uint32_t a, uint32_t b)
{
    return a > UINT32_MAX - b ? UINT32_MAX : a + b;
}

static struct sample *find_like(struct timeline *timeline, const struct index *index, uint32_t hash,
                                const struct likeness *wanted, uint64_t bucket_ns)
{
    struct index_probe probe = index_probe(index, hash);
    for (uint32_t at; index_next(&probe, &at);) {
        struct likeness found = likeness_of(&timeline->samples[at], bucket_ns);
        if (memcmp(&found, wanted, sizeof found) == 0)
            return &timeline->samples[at];
    }
    return NULL;
}

static bool merge_like(struct timeline *timeline, uint64_t bucket_ns)
{
    auto_done(index_done) struct index index = {0};
    size_t kept = 0;
    bool indexed = true;
    for (size_t i = 0; i < timeline->sample_count; i++) {
        struct sample sample = timeline->samples[i];
        struct likeness likeness = likeness_of(&sample, bucket_ns);
        uint32_t hash = index_hash(&likeness, sizeof likeness);
        struct sample *like = find_like(timeline, &index, hash, &likeness, bucket_ns);
        if (like) {
            like->time_ns = MIN(like->time_ns, sample.time_ns);
            like->weight += sample.weight;
            like->count = add_saturating(like->count, sample.count);
            like->objects = add_saturating(like->objects, sample.objects);
        } else {
            indexed = indexed && index_add(&index, hash, (uint32_t)kept);
            timeline->samples[kept++] = sample;
        }
    }
    timeline->sample_count = kept;
    return indexed;
}

bool timeline_coarsen(struct timeline *timeline, size_t wanted, uint64_t min_buckets,
                      uint64_t *bucket_ns)
{
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    for (size_t i = 0; i < timeline->sample_count; i++) {
        uint64_t time_ns = timeline->samples[i].time_ns;
        first_ns = time_ns ? MIN(first_ns, time_ns) : first_ns;
        last_ns = MAX(last_ns, time_ns);
    }
    if (!last_ns)
        return merge_like(timeline, 1);
    *bucket_ns = MAX(*bucket_ns, FIRST_BUCKET_NS);
    while (merge_like(timeline, *bucket_ns)) {
        if (timeline->sample_count <= wanted || *bucket_ns >= (last_ns - first_ns) / min_buckets ||
            *bucket_ns > UINT64_MAX / 2)
            return true;
        *bucket_ns *= 2;
    }
    return false;
}

static int compare_points(const void *left, const void *right)
{
    const struct point *a = left, *b = right;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    if (a->source != b->source)
        return a->source < b->source ? -1 : 1;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

void points_sort(struct point *points, size_t count)
{
    qsort(points, count, sizeof *points, compare_points);
}

size_t points_run_end(const struct point *points, size_t count, size_t first)
{
    size_t end = first;
    while (end < count && points[end].series == points[first].series &&
           points[end].source == points[first].source)
        end++;
    return end;
}

static uint64_t point_start_ns(const struct point *point)
{
    return point->time_ns - MIN(point->time_ns, point->duration_ns);
}

void timeline_halve_points(struct timeline *timeline)
{
    struct point *points = timeline->points;
    size_t count = timeline->point_count, kept = 0;
    points_sort(points, count);
    for (size_t first = 0, end; first < count; first = end) {
        end = points_run_end(points, count, first);
        /* Equal spans of time, so that old points do not end up far coarser than new ones. */
        uint64_t origin_ns = points[first].time_ns;
        uint64_t span_ns = (points[end - 1].time_ns - origin_ns) / ((end - first + 1) / 2) + 1;
        points[kept++] = points[first];
        for (size_t i = first + 1; i < end; i++) {
            struct point *last = &points[kept - 1], next = points[i];
            if ((last->time_ns - origin_ns) / span_ns != (next.time_ns - origin_ns) / span_ns) {
                points[kept++] = next;
                continue;
            }
            last->value = series_is_level(next.series) ? MAX(last->value, next.value)
                                                       : last->value + next.value;
            last->duration_ns = next.time_ns - MIN(point_start_ns(last), point_start_ns(&next));
            last->time_ns = next.time_ns;
        }
    }
    timeline->point_count = kept;
}

/* The search keeps leads, which are folders and captures that it has not looked into yet, and
 * always follows those that could be newest. */
#include "sidecar/sink/catalog.h"

#include <fnmatch.h>

#include "sidecar/base/clock.h"
#include "sidecar/sink/crew.h"
#include "sidecar/sink/driver.h"
#include "sidecar/sink/period.h"

enum {
    KEY_MAX_BYTES = 2048, /* twice what stores allow: a listing that goes deeper never ends */
    BATCH = 64,
};

struct leads {
    struct lead *items;
    size_t count, capacity;
};

struct lead {
    const struct catalog_query *query;
    struct period period;
    char *folder;       /* NULL for a capture */
    struct leads found; /* in the folder, once it is followed */
    struct catalog_capture capture;
    bool gone;
};

static void capture_done(struct catalog_capture *capture)
{
    for (size_t i = 0; i < capture->file_count; i++)
        free(capture->files[i].key);
    free(capture->files);
    json_decref(capture->about);
    *capture = (struct catalog_capture){0};
}

void catalog_done(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        capture_done(&catalog->captures[i]);
    free(catalog->captures);
    *catalog = (struct catalog){0};
}

static void leads_done(struct leads *leads)
{
    for (struct lead *lead = leads->items; leads->count; leads->count--, lead++) {
        free(lead->folder);
        leads_done(&lead->found);
        capture_done(&lead->capture);
    }
    free(leads->items);
    *leads = (struct leads){0};
}

/* Returns a zeroed lead at the end, or NULL. */
static struct lead *leads_add(struct leads *leads)
{
    if (!array_reserve(leads->items, leads->capacity, leads->count + 1))
        return NULL;
    return memset(&leads->items[leads->count++], 0, sizeof(struct lead));
}

static bool leads_move(struct leads *to, struct lead *lead)
{
    struct lead *moved = leads_add(to);
    if (moved) {
        *moved = *lead;
        *lead = (struct lead){0};
    }
    return moved;
}

static bool add_file(struct catalog_capture *capture, const char *key, uint64_t size_bytes)
{
    struct catalog_file *files =
        reallocarray(capture->files, capture->file_count + 1, sizeof *files);
    if (!files)
        return false;
    capture->files = files;
    files[capture->file_count] = (struct catalog_file){strdup(key), size_bytes};
    return files[capture->file_count++].key;
}

static bool is_in_range(const struct catalog_query *query, struct period period)
{
    return period.end_ns > query->since_ns &&
           (!query->until_ns || period.first_ns < query->until_ns);
}

struct listing {
    const struct sink *sink;
    struct lead *folder;
};

static bool on_entry(void *context, const struct sink_entry *entry)
{
    const struct listing *listing = context;
    const struct catalog_query *query = listing->folder->query;
    bool is_folder = !*basename(entry->key);
    auto_buffer location = {0};
    sink_add_location(listing->sink, entry->key, &location);
    struct period period = period_of_path(buffer_text(&location));
    uint64_t start_ns = period.first_ns;
    if (!is_folder && period.end_ns == UINT64_MAX && entry->modified_ns) {
        start_ns = entry->modified_ns;
        period.end_ns = start_ns + NS_PER_S; /* it began before it was stored */
    }
    if (!is_in_range(query, period) || !(is_folder || listing->sink->is_file(basename(entry->key))))
        return !location.failed;

    struct lead *lead = leads_add(&listing->folder->found);
    if (!lead)
        return false;
    *lead = (struct lead){query, period, .capture.start_ns = start_ns};
    if (is_folder)
        return (lead->folder = strdup(entry->key));
    return add_file(&lead->capture, entry->key, entry->size_bytes);
}

static int compare_stems(const struct lead *a, const struct lead *b)
{
    if (a->folder || b->folder)
        return a->folder && b->folder ? strcmp(a->folder, b->folder) : a->folder ? -1 : 1;
    const char *key_a = a->capture.files->key, *key_b = b->capture.files->key;
    size_t length_a = sink_stem_length(key_a), length_b = sink_stem_length(key_b);
    int order = memcmp(key_a, key_b, length_a < length_b ? length_a : length_b);
    return order ? order : (length_a > length_b) - (length_a < length_b);
}

static int by_name(const void *untyped_a, const void *untyped_b)
{
    const struct lead *a = untyped_a, *b = untyped_b;
    int order = compare_stems(a, b);
    return order || a->folder ? order : strcmp(a->capture.files->key, b->capture.files->key);
}

/* Joins the files of each capture, and marks what is left over as gone. */
static bool group_by_stem(struct leads *found)
{
    if (found->count)
        qsort(found->items, found->count, sizeof *found->items, by_name);
    for (size_t first = 0, i = 1; i < found->count; i++) {
        struct lead *lead = &found->items[i];
        lead->gone = compare_stems(&found->items[first], lead) == 0;
        if (!lead->gone)
            first = i;
        else if (!lead->folder && !add_file(&found->items[first].capture, lead->capture.files->key,
                                            lead->capture.files->size_bytes))
            return false;
    }
    return true;
}

static int follow_folder(struct sink *sink, struct lead *lead, struct error *err)
{
    if (strlen(lead->folder) > KEY_MAX_BYTES)
        return error_set(err, ELOOP, "name a narrower prefix", "folders nest too deeply in %s",
                         sink_name(sink));
    if (sink_list(sink, lead->folder, on_entry, &(struct listing){sink, lead}, err) < 0)
        return error_status(err);
    return group_by_stem(&lead->found) ? 0 : error_memory(err);
}

static int follow(struct sink *sink, void *item, struct error *err)
{
    struct lead *lead = item;
    if (lead->folder)
        return follow_folder(sink, lead, err);
    auto_buffer text = {0};
    int status = sink_describe(sink, lead->capture.files->key, &text, err);
    if (status < 0) {
        lead->gone = status == -ENOENT && !sink->one_object; /* it expired meanwhile */
        return lead->gone ? 0 : status;
    }
    auto_json json_t *about = json_loads(buffer_text(&text), 0, NULL);
    json_int_t start_ms = json_integer_value(json_object_get(about, "start_ms"));
    if (start_ms > 0 && (uint64_t)start_ms < UINT64_MAX / NS_PER_MS) {
        lead->capture.start_ns = (uint64_t)start_ms * NS_PER_MS;
        lead->capture.about = take_ptr(&about);
    }
    return 0;
}

static bool matches_all(json_t *patterns, const json_t *values)
{
    const char *name;
    const json_t *pattern;
    json_object_foreach(patterns, name, pattern)
    {
        const char *value = json_string_value(json_object_get(values, name));
        if (!value || (strcmp(json_string_value(pattern), value) != 0 &&
                       fnmatch(json_string_value(pattern), value, 0) != 0))
            return false;
    }
    return true;
}

static bool is_wanted(const struct catalog_query *query, const struct catalog_capture *capture)
{
    return is_in_range(query, (struct period){capture->start_ns, capture->start_ns + 1}) &&
           matches_all(query->fields, capture->about) &&
           matches_all(query->labels, json_object_get(capture->about, "labels"));
}

/* Leads form a heap, with the one that could be newest on top. */
static bool push(struct leads *heap, struct lead *lead)
{
    if (!leads_move(heap, lead))
        return false;
    struct lead *items = heap->items, moved = items[heap->count - 1];
    size_t at = heap->count - 1;
    for (; at && items[(at - 1) / 2].period.end_ns < moved.period.end_ns; at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = moved;
    return true;
}

static bool pop(struct leads *heap, struct leads *to)
{
    if (!leads_move(to, heap->items))
        return false;
    struct lead *items = heap->items, moved = items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child +=
            child + 1 < heap->count && items[child + 1].period.end_ns > items[child].period.end_ns;
        if (items[child].period.end_ns <= moved.period.end_ns)
            break;
        items[at] = items[child];
    }
    items[at] = moved;
    return true;
}

/* Takes the newest captures, or the folders that tie for newest: an older one may not be needed. */
static bool take_batch(struct leads *heap, struct leads *batch)
{
    uint64_t newest_ns = heap->items->period.end_ns;
    while (heap->count && batch->count < BATCH &&
           (!heap->items->folder || heap->items->period.end_ns == newest_ns ||
            !heap->items->query->limit))
        if (!pop(heap, batch))
            return false;
    return true;
}

static bool collect(struct lead *lead, struct leads *heap, struct catalog *out)
{
    for (size_t i = 0; i < lead->found.count; i++)
        if (!lead->found.items[i].gone && !push(heap, &lead->found.items[i]))
            return false;
    if (lead->folder || lead->gone || !is_wanted(lead->query, &lead->capture))
        return true;
    if (!array_reserve(out->captures, out->capacity, out->count + 1))
        return false;
    out->captures[out->count++] = lead->capture;
    lead->capture = (struct catalog_capture){0};
    return true;
}

static int by_start(const void *untyped_a, const void *untyped_b)
{
    const struct catalog_capture *a = untyped_a, *b = untyped_b;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return strcmp(a->files->key, b->files->key);
}

static void keep_newest(struct catalog *catalog, size_t limit)
{
    if (catalog->count)
        qsort(catalog->captures, catalog->count, sizeof *catalog->captures, by_start);
    if (!limit || catalog->count <= limit)
        return;
    size_t extra = catalog->count - limit;
    for (size_t i = 0; i < extra; i++)
        capture_done(&catalog->captures[i]);
    memmove(catalog->captures, catalog->captures + extra, limit * sizeof *catalog->captures);
    catalog->count = limit;
    catalog->truncated = true;
}

int catalog_find(struct sink *sink, const struct catalog_query *query, struct catalog *out,
                 struct error *err)
{
    auto_done(crew_done) struct crew crew = {sink};
    auto_done(leads_done) struct leads heap = {0};
    struct lead *root = leads_add(&heap);
    if (!root)
        return error_memory(err);
    root->query = query;
    if (sink->one_object ? !add_file(&root->capture, sink_file_name(sink), 0)
                         : !(root->folder = strdup("")))
        return error_memory(err);

    while (heap.count &&
           !(out->truncated && out->captures->start_ns >= heap.items->period.end_ns)) {
        auto_done(leads_done) struct leads batch = {0};
        if (!take_batch(&heap, &batch))
            return error_memory(err);
        if (crew_run(&crew, follow, batch.items, batch.count, sizeof *batch.items, err) < 0)
            return error_status(err);
        for (size_t i = 0; i < batch.count; i++)
            if (!collect(&batch.items[i], &heap, out))
                return error_memory(err);
        if (query->limit && out->count > query->limit)
            keep_newest(out, query->limit);
    }
    keep_newest(out, query->limit);
    return 0;
}

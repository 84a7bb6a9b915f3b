#include "sidecar/format/amount.h"
#include "sidecar/format/gzip.h"
#include "sidecar/format/pprof.h"
#include "sidecar/profile/summary.h"

const struct pprof_types pprof_types[EVENT_KINDS] = {
    [EVENT_CPU] = {"samples", "cpu"},
    [EVENT_WALL] = {"wall_samples", "wall"},
    [EVENT_LOCK] = {"contentions", "delay"},
    [EVENT_ALLOC] = {"alloc_objects", "alloc_space"},
    [EVENT_LIVE] = {"inuse_objects", "inuse_space"},
    [EVENT_NATIVEMEM] = {"native_objects", "native_space"},
};

/* pprof has no time, so samples that agree on these become one. */
struct group_key {
    uint32_t stack, thread, source, state, event;
};

struct group {
    uint64_t weight, count;
};

struct writer {
    const struct profile *view;
    const struct summary *summary;
    unsigned events;
    struct buffer out, samples, message, inner;
    struct intern strings, functions, keys;
    struct group *groups;
    size_t group_capacity;
    bool *frame_is_used;
    uint64_t running[EVENT_KINDS];
};

static void writer_done(struct writer *writer)
{
    buffer_done(&writer->out);
    buffer_done(&writer->samples);
    buffer_done(&writer->message);
    buffer_done(&writer->inner);
    intern_done(&writer->strings);
    intern_done(&writer->functions);
    intern_done(&writer->keys);
    free(writer->groups);
    free(writer->frame_is_used);
}

static void add_varint(struct buffer *out, uint64_t value)
{
    if (!buffer_reserve(out, 10))
        return;
    for (; value > 0x7f; value >>= 7)
        out->data[out->size++] = (uint8_t)(value | 0x80);
    out->data[out->size++] = (uint8_t)value;
}

static void add_number(struct buffer *out, unsigned field, uint64_t value)
{
    if (value) {
        add_varint(out, field << 3 | WIRE_VARINT);
        add_varint(out, value);
    }
}

static void add_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
    add_varint(out, field << 3 | WIRE_BYTES);
    add_varint(out, size);
    buffer_add(out, bytes, size);
}

/* Moves `message` into `out`. */
static void add_message(struct buffer *out, unsigned field, struct buffer *message)
{
    add_bytes(out, field, message->data, message->size);
    out->failed |= message->failed;
    message->size = 0;
}

static uint32_t id_in(struct writer *writer, struct intern *set, const void *bytes, size_t size)
{
    uint32_t id = intern_add(set, bytes, size);
    writer->out.failed |= id == INTERN_NONE;
    return id;
}

static uint32_t text_id(struct writer *writer, const char *text)
{
    return id_in(writer, &writer->strings, text, strlen(text));
}

static uint32_t string_id(struct writer *writer, uint32_t string)
{
    return text_id(writer, profile_string(writer->view, string, NULL));
}

static void add_type(struct writer *writer, unsigned field, enum event event, bool weight)
{
    const char *unit = !weight ? "count" : event_is_bytes(event) ? "bytes" : "nanoseconds";
    const char *name = weight ? pprof_types[event].weight : pprof_types[event].count;
    add_number(&writer->message, PPROF_TYPE_NAME, text_id(writer, name));
    add_number(&writer->message, PPROF_TYPE_UNIT, text_id(writer, unit));
    add_message(&writer->out, field, &writer->message);
}

static void add_header(struct writer *writer)
{
    const struct summary *summary = writer->summary;
    struct buffer *out = &writer->out;
    for (enum event event = 0; event < EVENT_KINDS; event++)
        for (int weight = 0; (writer->events >> event & 1) && weight <= !summary->unitless;
             weight++)
            add_type(writer, PPROF_SAMPLE_TYPE, event, weight);
    enum event first = profile_main_event(writer->view);
    if (!summary->unitless) {
        add_type(writer, PPROF_PERIOD_TYPE, first, true);
        add_number(out, PPROF_PERIOD, summary_interval(summary, first));
    }
    add_number(
        out, PPROF_DEFAULT_TYPE,
        text_id(writer, summary->unitless ? pprof_types[first].count : pprof_types[first].weight));
    add_number(out, PPROF_TIME, summary->start_ns);
    add_number(out, PPROF_DURATION, summary->duration_ns);

    auto_json json_t *json = summary_to_json(summary);
    auto_free char *text = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII);
    out->failed |= !text;
    buffer_printf(&writer->inner, PPROF_SUMMARY_COMMENT "%s", text ? text : "");
    add_number(out, PPROF_COMMENT, text_id(writer, buffer_text(&writer->inner)));
    writer->inner.size = 0;

    /* One mapping that has its names keeps pprof from looking for a binary. */
    add_number(&writer->message, PPROF_ID, 1);
    add_number(&writer->message, PPROF_MAPPING_HAS_FUNCTIONS, true);
    add_message(out, PPROF_MAPPING, &writer->message);
}

static bool group_samples(struct writer *writer)
{
    size_t count;
    const struct sample *samples = profile_samples(writer->view, &count);
    for (const struct sample *s = samples; count--; s++) {
        struct group_key key = {s->stack, s->thread, s->source, s->state, s->event};
        uint32_t known = writer->keys.count, id = intern_add(&writer->keys, &key, sizeof key);
        if (id == INTERN_NONE ||
            !array_reserve(writer->groups, writer->group_capacity, (size_t)id + 1))
            return false;
        if (id == known)
            writer->groups[id] = (struct group){0};
        writer->groups[id].weight += s->weight;
        writer->groups[id].count += s->objects ?: s->count;
    }
    return true;
}

static void add_label(struct writer *writer, const char *key, unsigned field, uint64_t value)
{
    if (value) {
        add_number(&writer->inner, PPROF_LABEL_KEY, text_id(writer, key));
        add_number(&writer->inner, field, value);
        add_message(&writer->message, PPROF_SAMPLE_LABEL, &writer->inner);
    }
}

static void add_sample(struct writer *writer, const struct group_key *key, struct group group)
{
    size_t depth;
    const uint32_t *frames = profile_stack(writer->view, key->stack, &depth);
    while (depth--) {
        writer->frame_is_used[frames[depth]] = true;
        add_varint(&writer->inner, frames[depth] + 1);
    }
    add_message(&writer->message, PPROF_SAMPLE_LOCATIONS, &writer->inner);

    if (key->event <= EVENT_WALL || writer->summary->unitless)
        group.count = amount_next(&writer->running[key->event], group.weight,
                                  summary_interval(writer->summary, key->event));
    for (enum event event = 0; event < EVENT_KINDS; event++) {
        if (writer->events >> event & 1)
            add_varint(&writer->inner, event == key->event ? group.count : 0);
        if ((writer->events >> event & 1) && !writer->summary->unitless)
            add_varint(&writer->inner, event == key->event ? group.weight : 0);
    }
    add_message(&writer->message, PPROF_SAMPLE_VALUES, &writer->inner);

    struct thread thread = profile_thread(writer->view, key->thread);
    add_label(writer, "thread", PPROF_LABEL_TEXT, string_id(writer, thread.name));
    add_label(writer, "tid", PPROF_LABEL_NUMBER, thread.tid);
    add_label(writer, "state", PPROF_LABEL_TEXT,
              key->state ? text_id(writer, thread_state_name(key->state)) : 0);
    add_label(writer, "replica", PPROF_LABEL_TEXT,
              string_id(writer, profile_source(writer->view, key->source)));
    add_message(&writer->samples, PPROF_SAMPLE, &writer->message);
}

static void add_location(struct writer *writer, uint32_t id)
{
    struct frame frame = profile_frame(writer->view, id);
    uint32_t key[] = {frame.name, frame.file}, known = writer->functions.count;
    uint32_t function = id_in(writer, &writer->functions, key, sizeof key);
    if (function == known) {
        add_number(&writer->message, PPROF_ID, function + 1);
        add_number(&writer->message, PPROF_FUNCTION_NAME, string_id(writer, frame.name));
        add_number(&writer->message, PPROF_FUNCTION_FILE, string_id(writer, frame.file));
        add_message(&writer->out, PPROF_FUNCTION, &writer->message);
    }
    add_number(&writer->inner, PPROF_LINE_FUNCTION, function + 1);
    add_number(&writer->inner, PPROF_LINE_NUMBER, frame.line);
    add_number(&writer->message, PPROF_ID, id + 1);
    add_number(&writer->message, PPROF_LOCATION_MAPPING, 1);
    add_message(&writer->message, PPROF_LOCATION_LINE, &writer->inner);
    add_message(&writer->out, PPROF_LOCATION, &writer->message);
}

int pprof_write(const struct profile *view, const struct report_options *options,
                struct buffer *out, struct error *err)
{
    (void)options;
    auto_done(writer_done) struct writer writer = {
        .view = view,
        .summary = profile_get_summary(view),
        .events = profile_events(view) | 1U << profile_main_event(view),
        .frame_is_used = calloc(profile_frame_count(view), sizeof(bool)),
    };
    if (!writer.frame_is_used || !group_samples(&writer))
        return error_memory(err);
    text_id(&writer, "");
    add_header(&writer);
    for (uint32_t id = 0; id < writer.keys.count; id++)
        add_sample(&writer, intern_get(&writer.keys, id, NULL), writer.groups[id]);
    for (uint32_t id = 0; id < profile_frame_count(view); id++)
        if (writer.frame_is_used[id])
            add_location(&writer, id);
    for (uint32_t id = 0; id < writer.strings.count; id++) {
        size_t size;
        const void *text = intern_get(&writer.strings, id, &size);
        add_bytes(&writer.out, PPROF_STRING, text, size);
    }
    /* Last, so that those in a truncated file still have their names. */
    buffer_add(&writer.out, writer.samples.data, writer.samples.size);
    writer.out.failed |= writer.samples.failed;
    gzip_add(out, &writer.out);
    return 0;
}

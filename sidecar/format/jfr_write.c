/* Writes one JFR chunk. Types and pools come before the events, so that a file that is cut short
 * still gives the samples it holds. */
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "sidecar/base/clock.h"
#include "sidecar/format/amount.h"
#include "sidecar/format/jfr_encode.h"
#include "sidecar/profile/summary.h"

enum {
    FIRST_TICK = 1, /* a tick is a nanosecond; tick 0 is an unknown time */
    /* Standard events have no count, so a heavy sample repeats. Past this, each stands for more. */
    MAX_REPEATS = 1 << 21,
};

struct writer {
    const struct profile *profile;
    const struct summary *summary;
    struct buffer *out;
    struct jfr_keys keys;
    uint64_t start_ns, end_ns;
    uint64_t units[EVENT_KINDS]; /* the weight of a standard CPU or wall-clock sample */
    uint64_t thinning;           /* how many of the other events each standard one stands for */
    uint64_t *running[2];        /* by stack, for CPU and wall clock: see amount_next */
    uint64_t next_address;
};

static void writer_done(struct writer *writer)
{
    jfr_keys_done(&writer->keys);
    free(writer->running[EVENT_CPU]);
    free(writer->running[EVENT_WALL]);
}

static void include_time(struct writer *writer, uint64_t time_ns)
{
    if (time_ns) {
        writer->start_ns = writer->start_ns ? MIN(writer->start_ns, time_ns) : time_ns;
        writer->end_ns = MAX(writer->end_ns, time_ns);
    }
}

/* Rounding starts for each stack where the one before it ends, so that every stack's count is
 * right to within one, and their sum is right too. */
static bool plan_rounding(struct writer *writer, enum event event)
{
    size_t count, stacks = profile_stack_count(writer->profile);
    const struct sample *samples = profile_samples(writer->profile, &count);
    uint64_t *running = writer->running[event] = calloc(stacks + 1, sizeof *running);
    if (!running)
        return false;
    for (size_t i = 0; i < count; i++)
        running[samples[i].stack + 1] += samples[i].event == event ? samples[i].weight : 0;
    for (size_t i = 1; i < stacks; i++)
        running[i] += running[i - 1];
    uint64_t most = event == EVENT_CPU ? MAX(count, MAX_REPEATS) : INT32_MAX;
    uint64_t interval = summary_interval(writer->summary, event);
    uint64_t counts = profile_total(writer->profile, event) / interval;
    writer->units[event] = counts > most ? interval * (counts / most + 1) : interval;
    return true;
}

static bool plan(struct writer *writer)
{
    include_time(writer, writer->summary->start_ns);
    size_t count;
    const struct point *points = profile_points(writer->profile, &count);
    for (size_t i = 0; i < count; i++)
        include_time(writer, points[i].time_ns);
    uint64_t repeats = 0;
    const struct sample *samples = profile_samples(writer->profile, &count);
    for (size_t i = 0; i < count; i++) {
        include_time(writer, samples[i].time_ns);
        repeats += samples[i].event > EVENT_WALL ? samples[i].count - 1 : 0;
    }
    writer->end_ns = MAX(writer->end_ns, (writer->summary->start_ns ?: writer->start_ns) +
                                             writer->summary->duration_ns);
    writer->thinning = repeats / MAX_REPEATS + 1;
    return plan_rounding(writer, EVENT_CPU) && plan_rounding(writer, EVENT_WALL);
}

static uint64_t ticks_of(const struct writer *writer, uint64_t time_ns)
{
    return time_ns ? time_ns - writer->start_ns + FIRST_TICK : 0;
}

/* For events of up to 14 numbers, whose size fits in one byte. */
#define add_event(out, ...)                                                                        \
    do {                                                                                           \
        size_t start_ = (out)->size;                                                               \
        jfr_add(out, 0, __VA_ARGS__);                                                              \
        if (!(out)->failed)                                                                        \
            (out)->data[start_] = (uint8_t)((out)->size - start_);                                 \
    } while (0)

static void add_standard_event(struct writer *writer, const struct sample *sample, uint64_t ticks,
                               uint64_t amount)
{
    struct buffer *out = writer->out;
    uint64_t thread = writer->keys.threads[sample->thread], stack = sample->stack + 1;
    uint64_t class = writer->keys.leaf_classes[sample->stack];
    switch (sample->event) {
    case EVENT_CPU:
        add_event(out, TYPE_EXECUTION_SAMPLE, ticks, thread, stack, 0);
        break;
    case EVENT_WALL:
        add_event(out, TYPE_WALL_SAMPLE, ticks, thread, stack, jfr_state_key(sample->state),
                  amount);
        break;
    case EVENT_LOCK:
        add_event(out, TYPE_MONITOR_ENTER, ticks, amount, thread, stack, class, 0, 0);
        break;
    case EVENT_ALLOC:
        add_event(out, TYPE_ALLOCATION, ticks, thread, stack, class,
                  sample->objects ? MIN(sample->weight / sample->objects, amount) : amount, amount);
        break;
    case EVENT_LIVE:
        add_event(out, TYPE_LIVE_OBJECT, ticks, thread, stack, class, amount, ticks);
        break;
    default:
        add_event(out, TYPE_MALLOC, ticks, thread, stack, ++writer->next_address, amount);
    }
}

static void add_standard_events(struct writer *writer, const struct sample *sample)
{
    uint64_t amount = sample->weight, repeats = MAX(sample->count / writer->thinning, 1);
    if (sample->event <= EVENT_WALL) {
        amount = amount_next(&writer->running[sample->event][sample->stack], sample->weight,
                             writer->units[sample->event]);
        repeats = sample->event == EVENT_CPU ? amount : amount > 0;
    }
    /* Merged samples spread out again over the time that they cover. */
    uint64_t time_ns = MAX(sample->time_ns, writer->start_ns);
    uint64_t spread_ns = MIN(writer->summary->resolution_ns, writer->end_ns - time_ns);
    for (uint64_t i = 0; i < repeats; i++)
        add_standard_event(writer, sample,
                           time_ns - writer->start_ns + FIRST_TICK + spread_ns / repeats * i,
                           amount / repeats + (i < amount % repeats));
}

static void add_samples(struct writer *writer)
{
    const struct jfr_keys *keys = &writer->keys;
    size_t count;
    const struct sample *samples = profile_samples(writer->profile, &count);
    for (const struct sample *s = samples; count--; s++) {
        add_event(writer->out, TYPE_SAMPLE, ticks_of(writer, s->time_ns), keys->threads[s->thread],
                  s->stack + 1, keys->leaf_classes[s->stack], keys->events[s->event], s->weight,
                  s->count, s->objects, s->flags, keys->states[s->state], keys->sources[s->source]);
        add_standard_events(writer, s);
    }
}

static void add_points(struct writer *writer)
{
    size_t count;
    const struct point *points = profile_points(writer->profile, &count);
    for (const struct point *p = points; count--; p++)
        add_event(writer->out, TYPE_POINT, ticks_of(writer, p->time_ns), p->duration_ns,
                  writer->keys.series[p->series], p->value, writer->keys.sources[p->source]);
}

static void add_setting(struct buffer *out, enum jfr_type_id type, const char *name,
                        const char *value)
{
    size_t start = jfr_begin_event(out);
    jfr_add(out, TYPE_SETTING, FIRST_TICK, type);
    jfr_add_text(out, name);
    jfr_add_text(out, value);
    jfr_end_event(out, start);
}

static void add_period(struct writer *writer, enum event event, const char *name,
                       const char *suffix)
{
    char value[32];
    snprintf(value, sizeof value, "%" PRIu64 "%s", writer->units[event], suffix);
    if (!writer->summary->unitless && (profile_events(writer->profile) >> event & 1))
        add_setting(writer->out, TYPE_EXECUTION_SAMPLE, name, value);
}

static void add_description(struct writer *writer)
{
    struct buffer *out = writer->out;
    auto_json json_t *json = summary_to_json(writer->summary);
    auto_free char *text = json_dumps(json, JSON_COMPACT);
    out->failed |= !text;
    size_t start = jfr_begin_event(out);
    jfr_add(out, TYPE_SUMMARY, FIRST_TICK);
    jfr_add_text(out, text ? text : "");
    jfr_end_event(out, start);

    start = jfr_begin_event(out);
    jfr_add(out, TYPE_RECORDING, FIRST_TICK, 1);
    jfr_add_text(out, "flamecar");
    jfr_add(out, JFR_STRING_NULL, 0, 0, writer->start_ns / NS_PER_MS,
            (writer->end_ns - writer->start_ns) / NS_PER_MS);
    jfr_end_event(out, start);

    /* JMC reads `period`; tools made for async-profiler read the others. */
    add_setting(out, TYPE_RECORDING, "event", event_name(profile_main_event(writer->profile)));
    add_setting(out, TYPE_EXECUTION_SAMPLE, "enabled", "true");
    add_period(writer, EVENT_CPU, "period", " ns");
    add_period(writer, EVENT_CPU, "interval", "");
    add_period(writer, EVENT_WALL, "wall", "");
}

int jfr_write(const struct profile *view, const struct report_options *options, struct buffer *out,
              struct error *err)
{
    (void)options;
    auto_done(writer_done) struct writer writer = {view, profile_get_summary(view), out};
    size_t start = out->size;
    buffer_add(out, (uint8_t[JFR_HEADER_BYTES]){JFR_MAGIC "\0\0\2"}, JFR_HEADER_BYTES);
    jfr_add_metadata(out);
    size_t pools_offset = out->size - start;
    if (!plan(&writer) || !jfr_add_pools(out, view, &writer.keys))
        return error_memory(err);
    add_description(&writer);
    add_samples(&writer);
    add_points(&writer);
    if (out->failed)
        return error_memory(err);

    const uint64_t header[] = {
        htobe64(out->size - start),
        htobe64(pools_offset),
        htobe64(JFR_HEADER_BYTES),
        htobe64(writer.start_ns),
        htobe64(writer.end_ns - writer.start_ns),
        htobe64(FIRST_TICK),
        htobe64(NS_PER_S),
    };
    memcpy(out->data + start + 8, header, sizeof header);
    out->data[start + JFR_HEADER_BYTES - 1] = 1; /* integers are compressed */
    return 0;
}

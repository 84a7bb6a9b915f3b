#include "sidecar/format/jfr_events.h"

#include <sys/param.h>

#include "sidecar/base/clock.h"
#include "sidecar/profile/summary.h"

/* What each recorder samples at when its settings do not say. */
#define JDK_PERIOD_NS (20 * NS_PER_MS)
#define PROFILER_PERIOD_NS (10 * NS_PER_MS)
#define PROFILER_WALL_NS (50 * NS_PER_MS)

void jfr_events_done(struct jfr_events *events)
{
    jfr_chunk_done(&events->chunk);
    jfr_stacks_done(&events->stacks);
    intern_done(&events->addresses);
    free(events->allocations);
}

static uint64_t span_ns(const struct jfr_events *events, uint64_t ticks)
{
    if (events->settings.ns_per_tick == 1)
        return (int64_t)ticks < 0 ? 0 : ticks;
    double ns = (double)(int64_t)ticks * events->settings.ns_per_tick;
    return ns > 0 && ns < 0x1p62 ? (uint64_t)ns : 0;
}

static uint64_t time_of(const struct jfr_events *events, const struct jfr_record *event)
{
    const struct jfr_settings *settings = &events->settings;
    uint64_t ticks = event->values[SLOT_TIME];
    if (!ticks)
        return 0;
    if (ticks >= settings->start_ticks)
        return settings->start_ns + span_ns(events, ticks - settings->start_ticks);
    return settings->start_ns -
           MIN(settings->start_ns, span_ns(events, settings->start_ticks - ticks));
}

static const char *text_of(struct jfr_events *events, const struct jfr_record *event,
                           enum jfr_slot slot)
{
    return jfr_text(&events->stacks, event, slot);
}

/* The JDK writes "20 ms"; async-profiler writes bare nanoseconds. */
static uint64_t setting_ns(struct jfr_events *events, const struct jfr_record *event)
{
    char packed[32];
    size_t size = 0;
    for (const char *c = text_of(events, event, SLOT_DETAIL); *c && size < sizeof packed - 1; c++)
        if (*c != ' ')
            packed[size++] = *c;
    packed[size] = 0;
    uint64_t ns;
    return text_to_duration(packed, 1, &ns) && ns <= 3600 * NS_PER_S ? ns : 0;
}

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && strcmp(text, *words) != 0)
        words++;
    return *words;
}

static void take_setting(struct jfr_events *events, const struct jfr_record *event)
{
    struct jfr_settings *settings = &events->settings;
    const struct jfr_type *subject = jfr_chunk_type(&events->chunk, event->values[SLOT_ID]);
    bool of_samples = subject && subject->role == ROLE_EXECUTION_SAMPLE;
    const char *name = text_of(events, event, SLOT_NAME);
    if (of_samples && (strcmp(name, "period") == 0 || strcmp(name, "interval") == 0)) {
        settings->period_ns = setting_ns(events, event) ?: settings->period_ns;
    } else if (of_samples && strcmp(name, "wall") == 0) {
        settings->wall_ns = setting_ns(events, event);
    } else if (strcmp(name, "event") == 0 && events->chunk.roles[ROLE_LOG]) {
        static const char *const clocks[] = {"", "cpu", "itimer", "ctimer", "cpu-clock", "wall", 0};
        const char *value = text_of(events, event, SLOT_DETAIL);
        settings->samples_are_wall = strcmp(value, "wall") == 0;
        events->counts_only |= !is_one_of(value, clocks);
    }
}

static void set_target_text(struct jfr_events *events, const char *key, const char *text,
                            size_t length)
{
    auto_free char *copy = strndup(text, length);
    if (copy && length)
        json_object_set_new(profile_summary(events->profile)->target, key, text_to_json(copy));
}

static void take_identity(struct jfr_events *events, const struct jfr_record *event)
{
    /* The JDK writes "OpenJDK 64-Bit Server VM (17.0.15+6) for linux-amd64 ...". */
    const char *version = text_of(events, event, SLOT_NAME), *bracket = strchr(version, '(');
    version = bracket ? bracket + 1 : version;
    set_target_text(events, "version", version, strcspn(version, "+) "));
    /* The first word only: the rest are the program's arguments. */
    const char *command = text_of(events, event, SLOT_DETAIL);
    set_target_text(events, "main_class", command, strcspn(command, " "));
    if ((uint32_t)event->values[SLOT_ID])
        json_object_set_new(profile_summary(events->profile)->target, "pid",
                            json_integer((uint32_t)event->values[SLOT_ID]));
}

void jfr_events_preview(struct jfr_events *events, const struct jfr_type *type, struct reader *in)
{
    events->settings.seen |= 1U << type->role;
    if (type->role < ROLE_CPU_INFORMATION || type->role > ROLE_SETTING ||
        events->chunk.roles[ROLE_SAMPLE])
        return;
    struct jfr_record event = {0};
    jfr_decode(&events->chunk, type, in, &event);
    if (type->role == ROLE_SETTING)
        take_setting(events, &event);
    else if (type->role == ROLE_JVM_INFORMATION && !events->has_summary)
        take_identity(events, &event);
    else if (type->role == ROLE_CPU_INFORMATION)
        events->cpu_count = (uint16_t)event.values[SLOT_COUNT];
}

static void add_sample(struct jfr_events *events, struct sample sample)
{
    summary_count(&events->counted, &sample);
    events->counts[sample.event] += MAX(sample.count, 1);
    profile_add_sample(events->profile, sample);
}

static struct sample locate(struct jfr_events *events, const struct jfr_record *event,
                            enum event kind, uint64_t weight)
{
    struct sample sample = {
        .time_ns = time_of(events, event), .weight = weight, .event = (uint8_t)kind};
    jfr_locate(&events->stacks, event, &sample);
    return sample;
}

/* Our own files. */

static void take_summary(struct jfr_events *events, const struct jfr_record *event)
{
    auto_json json_t *json = json_loads(text_of(events, event, SLOT_NAME), 0, NULL);
    struct summary part = {0}, *summary = profile_summary(events->profile);
    summary_from_json(events->has_summary ? &part : summary, json);
    if (events->has_summary)
        summary_merge(summary, &part);
    json_decref(part.target);
    json_decref(part.labels);
    events->has_summary = true;
}

static void take_own_sample(struct jfr_events *events, const struct jfr_record *event)
{
    const char *text = text_of(events, event, SLOT_KIND);
    enum event kind = event_named(text, strlen(text));
    if (kind == EVENT_KINDS)
        return;
    struct sample sample = locate(events, event, kind, event->values[SLOT_WEIGHT]);
    sample.flags = (uint8_t)event->values[SLOT_FLAGS];
    sample.count = (uint32_t)event->values[SLOT_COUNT];
    sample.objects = (uint32_t)event->values[SLOT_SIZE];
    if (event->values[SLOT_STATE])
        sample.state = (uint8_t)thread_state_named(text_of(events, event, SLOT_STATE));
    if (event->values[SLOT_DETAIL])
        sample.source =
            profile_add_source(events->profile, jfr_string(&events->stacks, event, SLOT_DETAIL));
    add_sample(events, sample);
}

static void take_own_point(struct jfr_events *events, const struct jfr_record *event)
{
    enum series series = series_named(text_of(events, event, SLOT_KIND));
    if (series < SERIES_KINDS)
        profile_add_point(events->profile,
                          (struct point){time_of(events, event), event->values[SLOT_DURATION],
                                         event->values[SLOT_WEIGHT], series});
}

/* Other recorders' files. */

static bool has_seen(const struct jfr_events *events, enum jfr_role role)
{
    return events->settings.seen >> role & 1;
}

static enum thread_state state_of(struct jfr_events *events, const struct jfr_record *event)
{
    const char *name = text_of(events, event, SLOT_STATE);
    return strcmp(name, "STATE_RUNNABLE") == 0   ? STATE_RUNNING
           : strcmp(name, "STATE_SLEEPING") == 0 ? STATE_SLEEPING
                                                 : STATE_UNKNOWN;
}

static void take_wall_sample(struct jfr_events *events, const struct jfr_record *event)
{
    const struct jfr_settings *settings = &events->settings;
    uint64_t interval =
        settings->wall_ns ?: (settings->samples_are_wall ? settings->period_ns : 0) ?: PROFILER_WALL_NS;
    uint32_t count = MAX((uint32_t)event->values[SLOT_COUNT], 1);
    struct sample sample = locate(events, event, EVENT_WALL, interval * count);
    sample.count = count;
    sample.state = (uint8_t)state_of(events, event);
    events->intervals[EVENT_WALL] = interval;
    add_sample(events, sample);
}

static void take_execution_sample(struct jfr_events *events, const struct jfr_record *event)
{
    const struct jfr_settings *settings = &events->settings;
    bool from_profiler = jfr_is_from_profiler(&events->chunk);
    /* With `nobatch`, async-profiler's wall-clock samples differ only in having a state. */
    if (from_profiler && (settings->samples_are_wall ||
                          (settings->wall_ns && state_of(events, event) != STATE_UNKNOWN))) {
        take_wall_sample(events, event);
    } else if (!has_seen(events, ROLE_CPU_TIME_SAMPLE)) {
        uint64_t period_ns = settings->period_ns
                                 ?: from_profiler ? PROFILER_PERIOD_NS
                                                  : JDK_PERIOD_NS;
        events->intervals[EVENT_CPU] = period_ns;
        add_sample(events, locate(events, event, EVENT_CPU, period_ns));
    }
}

/* The JDK records every park, and most are of idle threads waiting for work. */
static bool is_contended_park(struct jfr_events *events, const struct jfr_record *event)
{
    if (jfr_is_from_profiler(&events->chunk))
        return true;
    const char *class = text_of(events, event, SLOT_CLASS);
    return strstr(class, "/locks/Reentrant") || strstr(class, "/locks/StampedLock") ||
           strstr(class, "/concurrent/Semaphore");
}

static void take_allocation(struct jfr_events *events, const struct jfr_record *event,
                            enum event kind)
{
    uint64_t size = event->values[SLOT_SIZE];
    struct sample sample = locate(events, event, kind, event->values[SLOT_WEIGHT] ?: size);
    sample.objects = size ? (uint32_t)MIN(MAX(sample.weight / size, 1), UINT32_MAX) : 0;
    if (sample.weight <= INT64_MAX)
        add_sample(events, sample);
}

/* Events are not in order of time, so the latest at an address decides whether it is in use. */
static void take_malloc_or_free(struct jfr_events *events, const struct jfr_record *event)
{
    uint32_t known = events->addresses.count, at = INTERN_NONE;
    if (array_reserve(events->allocations, events->allocation_capacity, (size_t)known + 1))
        at = intern_add(&events->addresses, &event->values[SLOT_ID], sizeof(uint64_t));
    events->chunk.out_of_memory |= at == INTERN_NONE;
    uint64_t time_ns = time_of(events, event), size = event->values[SLOT_SIZE];
    if (at != INTERN_NONE && (at == known || time_ns >= events->allocations[at].time_ns))
        events->allocations[at] = size ? locate(events, event, EVENT_NATIVEMEM, size)
                                       : (struct sample){.time_ns = time_ns};
}

static double share_in(const struct jfr_record *event, enum jfr_slot slot)
{
    uint32_t bits = (uint32_t)event->values[slot];
    float share;
    memcpy(&share, &bits, sizeof share);
    return share > 0 && share <= 1 ? share : 0;
}

/* The load is a share of all processors since the event before. */
static void take_cpu_load(struct jfr_events *events, const struct jfr_record *event)
{
    uint64_t time_ns = time_of(events, event), since_ns = events->settings.previous_load_ns;
    since_ns = since_ns ?: time_ns - MIN(time_ns, NS_PER_S);
    if (time_ns <= since_ns || !events->cpu_count)
        return;
    events->settings.previous_load_ns = time_ns;
    double cores =
        (share_in(event, SLOT_WEIGHT) + share_in(event, SLOT_SIZE)) * (double)events->cpu_count;
    uint64_t used_ns = (uint64_t)MIN(cores * (double)(time_ns - since_ns), 0x1p62);
    profile_add_point(events->profile,
                      (struct point){time_ns, time_ns - since_ns, used_ns, SERIES_CPU_NS});
}

static void take_foreign_event(struct jfr_events *events, const struct jfr_record *event)
{
    uint64_t duration_ns = span_ns(events, event->values[SLOT_DURATION]);
    uint64_t weight = event->values[SLOT_WEIGHT];
    switch (event->type->role) {
    case ROLE_EXECUTION_SAMPLE:
        take_execution_sample(events, event);
        break;
    case ROLE_CPU_TIME_SAMPLE:
        add_sample(events, locate(events, event, EVENT_CPU, span_ns(events, weight)));
        break;
    case ROLE_WALL_SAMPLE:
        take_wall_sample(events, event);
        break;
    case ROLE_THREAD_PARK:
    case ROLE_MONITOR_ENTER:
    case ROLE_NATIVE_LOCK:
        if (event->type->role != ROLE_THREAD_PARK || is_contended_park(events, event))
            add_sample(events, locate(events, event, EVENT_LOCK, duration_ns));
        break;
    case ROLE_ALLOCATION_SAMPLE:
    case ROLE_TLAB_ALLOCATION:
    case ROLE_LARGE_ALLOCATION:
        /* The samples are drawn from the same allocations that the TLAB events list. */
        if (event->type->role != ROLE_ALLOCATION_SAMPLE || !has_seen(events, ROLE_TLAB_ALLOCATION))
            take_allocation(events, event, EVENT_ALLOC);
        break;
    case ROLE_LIVE_OBJECT:
        take_allocation(events, event, EVENT_LIVE);
        break;
    case ROLE_MALLOC:
    case ROLE_FREE:
        take_malloc_or_free(events, event);
        break;
    case ROLE_GARBAGE_COLLECTION:
        profile_add_point(events->profile,
                          (struct point){time_of(events, event) + duration_ns, duration_ns,
                                         span_ns(events, weight), SERIES_GC_PAUSE_NS});
        break;
    case ROLE_HEAP_SUMMARY:
        if (strcmp(text_of(events, event, SLOT_STATE), "After GC") == 0)
            profile_add_point(events->profile,
                              (struct point){time_of(events, event), 0, weight, SERIES_HEAP_BYTES});
        break;
    case ROLE_CPU_LOAD:
        take_cpu_load(events, event);
        break;
    default:
        break;
    }
}

/* These events can outnumber CPU samples a hundredfold. */
static bool is_skipped(struct jfr_events *events, enum jfr_role role)
{
    static const unsigned kinds[ROLE_COUNT] = {
        [ROLE_WALL_SAMPLE] = 1 << EVENT_WALL,       [ROLE_MONITOR_ENTER] = 1 << EVENT_LOCK,
        [ROLE_THREAD_PARK] = 1 << EVENT_LOCK,       [ROLE_TLAB_ALLOCATION] = 1 << EVENT_ALLOC,
        [ROLE_LARGE_ALLOCATION] = 1 << EVENT_ALLOC, [ROLE_MALLOC] = 1 << EVENT_NATIVEMEM,
        [ROLE_FREE] = 1 << EVENT_NATIVEMEM,
    };
    unsigned skipped = kinds[role] & events->in->events_to_skip;
    events->in->events_skipped |= skipped;
    return skipped;
}

void jfr_events_add(struct jfr_events *events, const struct jfr_type *type, struct reader *in)
{
    bool own = events->chunk.roles[ROLE_SAMPLE];
    if (own ? type->role < ROLE_SUMMARY || type->role > ROLE_POINT
            : type->role < ROLE_EXECUTION_SAMPLE || type->role > ROLE_CPU_LOAD ||
                  is_skipped(events, type->role))
        return;
    struct jfr_record event;
    jfr_record_init(&event);
    jfr_decode(&events->chunk, type, in, &event);
    if (in->failed)
        return;
    if (!own)
        take_foreign_event(events, &event);
    else if (type->role == ROLE_SAMPLE)
        take_own_sample(events, &event);
    else if (type->role == ROLE_POINT)
        take_own_point(events, &event);
    else
        take_summary(events, &event);
}

void jfr_events_end_chunk(struct jfr_events *events)
{
    struct jfr_settings *settings = &events->settings;
    events->has_foreign |= !events->chunk.roles[ROLE_SAMPLE];
    events->first_ns = MIN(events->first_ns ?: UINT64_MAX, settings->start_ns);
    events->last_ns = MAX(events->last_ns, settings->start_ns + settings->duration_ns);
    events->recorded_ns += settings->duration_ns;
    *settings = (struct jfr_settings){0};
    jfr_chunk_reset(&events->chunk);
    jfr_stacks_done(&events->stacks);
}

void jfr_events_end_file(struct jfr_events *events, bool whole)
{
    for (uint32_t i = 0; i < events->addresses.count; i++)
        if (events->allocations[i].weight)
            add_sample(events, events->allocations[i]);
    struct summary *summary = profile_summary(events->profile);
    if (!whole || events->has_foreign)
        summary_take_counts(summary, &events->counted);
    if (!events->has_foreign)
        return;
    summary->start_ns = events->first_ns;
    summary->duration_ns = events->last_ns - events->first_ns;
    summary->covered_ns = events->recorded_ns;
    /* Events with no fixed interval take their mean, so that counts add up to the events. */
    for (enum event event = 0; event < EVENT_KINDS; event++) {
        if (events->counts[event])
            summary->interval[event] =
                events->intervals[event]
                    ?: MAX(profile_total(events->profile, event) / events->counts[event], 1);
    }
    if (events->counts_only)
        profile_make_unitless(events->profile);
}

/* The JDK's and async-profiler's events, as samples and series. */
#include <sys/param.h>

#include "sidecar/base/clock.h"
#include "sidecar/format/jfr_events.h"

/* What each recorder samples at when its settings do not say. */
#define JDK_PERIOD_NS (20 * NS_PER_MS)
#define PROFILER_PERIOD_NS (10 * NS_PER_MS)
#define PROFILER_WALL_NS (50 * NS_PER_MS)

static bool has_seen(const struct jfr_events *events, enum jfr_role role)
{
    return events->settings.seen >> role & 1;
}

static enum thread_state state_of(struct jfr_events *events, const struct jfr_record *event)
{
    const char *name = jfr_text(&events->stacks, event, SLOT_STATE);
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
    struct sample sample = jfr_sample_of(events, event, EVENT_WALL, interval * count);
    sample.count = count;
    sample.state = (uint8_t)state_of(events, event);
    events->intervals[EVENT_WALL] = interval;
    jfr_add_sample(events, sample);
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
        jfr_add_sample(events, jfr_sample_of(events, event, EVENT_CPU, period_ns));
    }
}

/* Each period the JDK samples one of the threads in native methods, whether it runs or waits. That
 * is neither CPU time nor every thread's time, so the root says what it is. */
static void take_native_sample(struct jfr_events *events, const struct jfr_record *event)
{
    uint64_t period_ns = events->settings.native_ns ?: JDK_PERIOD_NS;
    struct sample sample = jfr_sample_of(events, event, EVENT_WALL, period_ns);
    sample.stack =
        jfr_stack_under(&events->stacks, "[native methods, one thread at a time]", sample.stack, 0);
    events->intervals[EVENT_WALL] = period_ns;
    jfr_add_sample(events, sample);
}

static void take_old_object(struct jfr_events *events, const struct jfr_record *event)
{
    if (!event->values[SLOT_SIZE]) /* as in JDK 17 */
        return;
    struct jfr_record object;
    jfr_open(&events->chunk, jfr_constant(&events->chunk, event, SLOT_METHOD), &object);
    struct sample sample = jfr_sample_of(events, event, EVENT_LIVE, event->values[SLOT_SIZE]);
    sample.objects = 1;
    sample.stack = jfr_stack_under(&events->stacks, "[a sample of old objects]", sample.stack,
                                   jfr_string(&events->stacks, &object, SLOT_CLASS));
    /* One dump's events share a time, and the last dump's are the ones still alive. */
    if (sample.time_ns > events->old_objects_ns) {
        events->old_objects_ns = sample.time_ns;
        events->old_object_count = 0;
    }
    if (!array_reserve(events->old_objects, events->old_object_capacity,
                       events->old_object_count + 1))
        events->chunk.out_of_memory = true;
    else if (sample.time_ns == events->old_objects_ns)
        events->old_objects[events->old_object_count++] = sample;
}

/* The JDK records every park, and most are of idle threads waiting for work. */
static bool is_contended_park(struct jfr_events *events, const struct jfr_record *event)
{
    if (jfr_is_from_profiler(&events->chunk))
        return true;
    const char *class = jfr_text(&events->stacks, event, SLOT_CLASS);
    return strstr(class, "/locks/Reentrant") || strstr(class, "/locks/StampedLock") ||
           strstr(class, "/concurrent/Semaphore");
}

static void take_allocation(struct jfr_events *events, const struct jfr_record *event,
                            enum event kind)
{
    uint64_t size = event->values[SLOT_SIZE];
    struct sample sample = jfr_sample_of(events, event, kind, event->values[SLOT_WEIGHT] ?: size);
    sample.objects = size ? (uint32_t)MIN(MAX(sample.weight / size, 1), UINT32_MAX) : 0;
    if (sample.weight <= INT64_MAX)
        jfr_add_sample(events, sample);
}

/* Events are not in order of time, so the latest at an address decides whether it is in use. */
static void take_malloc_or_free(struct jfr_events *events, const struct jfr_record *event)
{
    uint32_t known = events->addresses.count, at = INTERN_NONE;
    if (array_reserve(events->allocations, events->allocation_capacity, (size_t)known + 1))
        at = intern_add(&events->addresses, &event->values[SLOT_ID], sizeof(uint64_t));
    events->chunk.out_of_memory |= at == INTERN_NONE;
    uint64_t time_ns = jfr_time_ns(events, event), size = event->values[SLOT_SIZE];
    if (at != INTERN_NONE && (at == known || time_ns >= events->allocations[at].time_ns))
        events->allocations[at] = size ? jfr_sample_of(events, event, EVENT_NATIVEMEM, size)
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
    uint64_t time_ns = jfr_time_ns(events, event), since_ns = events->settings.previous_load_ns;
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

void jfr_add_foreign_event(struct jfr_events *events, const struct jfr_record *event)
{
    uint64_t duration_ns = jfr_span_ns(events, event->values[SLOT_DURATION]);
    uint64_t weight = event->values[SLOT_WEIGHT];
    switch (event->type->role) {
    case ROLE_EXECUTION_SAMPLE:
        take_execution_sample(events, event);
        break;
    case ROLE_CPU_TIME_SAMPLE:
        jfr_add_sample(events,
                       jfr_sample_of(events, event, EVENT_CPU, jfr_span_ns(events, weight)));
        break;
    case ROLE_WALL_SAMPLE:
        take_wall_sample(events, event);
        break;
    case ROLE_NATIVE_SAMPLE:
        take_native_sample(events, event);
        break;
    case ROLE_OLD_OBJECT:
        take_old_object(events, event);
        break;
    case ROLE_THREAD_PARK:
    case ROLE_MONITOR_ENTER:
    case ROLE_NATIVE_LOCK:
        if (event->type->role != ROLE_THREAD_PARK || is_contended_park(events, event))
            jfr_add_sample(events, jfr_sample_of(events, event, EVENT_LOCK, duration_ns));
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
                          (struct point){jfr_time_ns(events, event) + duration_ns, duration_ns,
                                         jfr_span_ns(events, weight), SERIES_GC_PAUSE_NS});
        break;
    case ROLE_HEAP_SUMMARY:
        if (strcmp(jfr_text(&events->stacks, event, SLOT_STATE), "After GC") == 0)
            profile_add_point(events->profile, (struct point){jfr_time_ns(events, event), 0, weight,
                                                              SERIES_HEAP_BYTES});
        break;
    case ROLE_CPU_LOAD:
        take_cpu_load(events, event);
        break;
    default:
        break;
    }
}

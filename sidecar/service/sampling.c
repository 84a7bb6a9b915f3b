#include "sidecar/service/sampling.h"

#include <stdio.h>
#include <strings.h>

#include "sidecar/base/clock.h"

static const struct {
    const char *name;
    enum event event;
    uint64_t interval_ns;
} known[] = {
    {"cpu", EVENT_CPU, 10 * NS_PER_MS},    {"itimer", EVENT_CPU, 10 * NS_PER_MS},
    {"ctimer", EVENT_CPU, 10 * NS_PER_MS}, {"wall", EVENT_WALL, 50 * NS_PER_MS},
    {"lock", EVENT_LOCK, 10 * NS_PER_MS},
};

int sampling_parse(const struct sampling_options *options, struct sampling *ret_sampling,
                   struct error *err)
{
    uint64_t interval_ns = options->interval_ns;
    if (interval_ns && (interval_ns < SAMPLING_MIN_NS || interval_ns > SAMPLING_MAX_NS))
        return error_usage(err, "choose from 10us to 1m; a number with no unit means nanoseconds",
                           "the interval is out of range");
    struct sampling sampling = {.lock_threshold_ns = options->lock_threshold_ns};
    const char *word = options->events + strspn(options->events, ", ");
    do {
        size_t length = strcspn(word, ", "), i = 0;
        while (i < COUNT_OF(known) &&
               (strlen(known[i].name) != length || strncasecmp(word, known[i].name, length) != 0))
            i++;
        if (i == COUNT_OF(known))
            return error_usage(err, "choose from cpu, wall and lock, with commas between them",
                               "this version cannot record '%.*s'", (int)length, word);
        sampling.interval[known[i].event] = interval_ns ? interval_ns : known[i].interval_ns;
        word += length + strspn(word + length, ", ");
    } while (*word);
    *ret_sampling = sampling;
    return 0;
}

void sampling_widen(struct sampling *sampling, const struct sampling *other)
{
    for (enum event event = 0; event < EVENT_KINDS; event++) {
        uint64_t *own = &sampling->interval[event], wanted = other->interval[event];
        if (wanted && (!*own || wanted < *own))
            *own = wanted;
    }
}

unsigned sampling_events(const struct sampling *sampling)
{
    unsigned events = 0;
    for (enum event event = 0; event < EVENT_KINDS; event++)
        events |= sampling->interval[event] ? 1U << event : 0;
    return events;
}

const char *sampling_text(const struct sampling *sampling, char out[static SAMPLING_TEXT_BYTES])
{
    *out = 0;
    for (enum event event = 0; event < EVENT_KINDS; event++) {
        size_t length = strlen(out);
        if (sampling->interval[event])
            snprintf(out + length, SAMPLING_TEXT_BYTES - length, "%s%s", length ? "," : "",
                     event_name(event));
    }
    return out;
}

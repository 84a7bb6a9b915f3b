#include "sidecar/service/sampling.h"

#include <stdio.h>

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

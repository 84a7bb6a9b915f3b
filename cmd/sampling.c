#include "cmd/sampling.h"

#define AT(field) offsetof(struct sampling_options, field)

const struct option_group sampling_option_group = {
    "Sampling",
    (const struct option_spec[]){
        {"event", 'e', OPTION_TEXT, AT(events), "EVENTS", "cpu",
         .help = "any of cpu, wall and lock, with commas; itimer and ctimer mean cpu"},
        {"interval", 'i', OPTION_INTERVAL, AT(interval_ns), "TIME", NULL, SAMPLING_MIN_NS,
         SAMPLING_MAX_NS, "time between a thread's samples: 10ms for cpu and lock, 50ms for wall"},
        {"lock-threshold", 0, OPTION_INTERVAL, AT(lock_threshold_ns), "TIME",
         .help = "leave shorter waits out of a lock profile"},
        {0},
    },
};

#include "cmd/sampling.h"

#include <strings.h>

#include "sidecar/base/clock.h"

const struct option_group sampling_option_group = {
    "Sampling",
    (const struct option_spec[]){
        {"event", 'e', OPTION_TEXT, offsetof(struct sampling_options, events), "EVENT", "cpu",
         .help = "what to sample: cpu, also known as itimer and ctimer"},
        {"interval", 'i', OPTION_INTERVAL, offsetof(struct sampling_options, interval_ns), "TIME",
         "10ms", 10 * NS_PER_US, 60 * NS_PER_S,
         "CPU time between a thread's samples; the kernel's tick, often 4ms, is the finest step"},
        {0},
    },
};

static bool is_named(const char *word, size_t length, const char *name)
{
    return strlen(name) == length && strncasecmp(word, name, length) == 0;
}

int sampling_intervals(const struct sampling_options *options,
                       uint64_t ret_interval[static EVENT_KINDS], struct error *err)
{
    const char *word = options->events;
    do {
        word += strspn(word, " ");
        size_t length = strcspn(word, ", ");
        if (!is_named(word, length, "cpu") && !is_named(word, length, "itimer") &&
            !is_named(word, length, "ctimer"))
            return error_usage(err, "use -e cpu", "this version cannot record '%.*s'", (int)length,
                               word);
        word += length + strspn(word + length, ", ");
    } while (*word);
    memset(ret_interval, 0, EVENT_KINDS * sizeof *ret_interval);
    ret_interval[EVENT_CPU] = options->interval_ns;
    return 0;
}

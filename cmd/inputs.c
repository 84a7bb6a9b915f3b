#include "cmd/inputs.h"

#include <fcntl.h>

#include "sidecar/base/log.h"
#include "sidecar/profile/merge.h"

const struct option_group input_option_group = {
    "Input",
    (const struct option_spec[]){
        {"only-events", 'e', OPTION_TEXT, offsetof(struct input_options, events), "EVENTS",
         .help = "keep only these of cpu, wall, lock, alloc, live and nativemem"},
        {0},
    },
};

void inputs_add_event_names(struct buffer *out, unsigned events)
{
    for (enum event event = 0; event < EVENT_KINDS; event++)
        if (events >> event & 1)
            buffer_printf(out, "%s%s", event_name(event), events >> (event + 1) ? ", " : "");
}

int inputs_events(const struct input_options *options, unsigned *ret_events, struct error *err)
{
    unsigned events = 0;
    for (const char *at = options->events; at && *(at += strspn(at, ", "));) {
        size_t length = strcspn(at, ", ");
        enum event event = event_named(at, length);
        if (event == EVENT_KINDS)
            return error_usage(err, "choose from cpu, wall, lock, alloc, live and nativemem",
                               "'%.*s' is not an event", (int)length, at);
        events |= 1U << event;
        at += length;
    }
    *ret_events = events;
    return 0;
}

int inputs_check_events(const struct profile *profile, unsigned wanted, struct error *err)
{
    unsigned present = profile_events(profile);
    if (!wanted || !present || (wanted & present))
        return 0;
    auto_buffer missing = {0};
    auto_buffer there = {0};
    inputs_add_event_names(&missing, wanted);
    inputs_add_event_names(&there, present);
    int status = error_set(err, ENODATA, NULL, "there are no %s samples", buffer_text(&missing));
    error_advise(err, "choose with -e from what was recorded: %s", buffer_text(&there));
    return status;
}

int inputs_load(char *const *operands, size_t count, struct profile **ret_profile,
                struct error *err)
{
    auto_profile *merged = NULL;
    for (size_t i = 0; i < count; i++) {
        auto_close int fd =
            strcmp(operands[i], "-") ? open(operands[i], O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
        if (fd < 0)
            return error_system(err, NULL, "cannot read %s", operands[i]);
        auto_input in = input_from_fd(fd, operands[i]);
        auto_profile *profile = NULL;
        if (format_read(&in, &profile, err) < 0)
            return error_wrap(err, "%s", operands[i]);
        if (!merged)
            merged = take_ptr(&profile);
        else if (profile_merge(merged, profile, NULL, err) < 0)
            return error_status(err);
    }
    *ret_profile = take_ptr(&merged);
    return 0;
}

/* flamecar record: one profile of one JVM. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "cmd/command.h"
#include "cmd/progress.h"
#include "cmd/sampling.h"
#include "cmd/upload.h"
#include "sidecar/base/clock.h"
#include "sidecar/base/log.h"
#include "sidecar/profile/summary.h"
#include "sidecar/recording/session.h"

#define PROFILE_LIMIT_BYTES (64u << 20)

struct record_args {
    uint64_t duration_ns;
    struct sampling_options sampling;
    struct output_options output;
    struct publish_options upload;
};

static const struct option_group record_option_group = {
    "Recording",
    (const struct option_spec[]){
        {"duration", 'd', OPTION_DURATION, offsetof(struct record_args, duration_ns), "TIME", "30s",
         10 * NS_PER_MS, 7 * 86400 * NS_PER_S, "how long to record"},
        {0},
    },
};

static void announce(const struct summary *summary, uint64_t duration_ns)
{
    char duration[TEXT_DURATION_BYTES];
    const char *main_class = summary_target_text(summary, "main_class");
    log_info("profiling %s (pid %lld) for %s", main_class ? main_class : "the JVM",
             json_integer_value(json_object_get(summary->target, "pid")),
             text_from_duration(duration_ns, duration));
}

/* Returns why it ended early, or NULL. */
static const char *wait_out(struct session *session, const struct window *window,
                            uint64_t duration_ns, int signal_fd)
{
    uint64_t start_ns = clock_monotonic_ns();
    for (uint64_t elapsed_ns = 0; elapsed_ns < duration_ns;) {
        progress_show(elapsed_ns, duration_ns,
                      profile_get_summary(window_profile(window))->samples);
        struct pollfd fds[] = {{signal_fd, POLLIN}, {session_fd(session), POLLIN}};
        poll(fds, COUNT_OF(fds),
             (int)MIN((duration_ns - elapsed_ns + NS_PER_MS - 1) / NS_PER_MS, SESSION_DRAIN_MS));
        elapsed_ns = clock_monotonic_ns() - start_ns;
        session_drain(session);
        struct signalfd_siginfo caught;
        if (read(signal_fd, &caught, sizeof caught) > 0)
            return "interrupted";
        if (session_ended(session))
            return session_ended(session);
    }
    return NULL;
}

/* While sampling, a signal to stop keeps what there is. Afterwards it stops us as usual. */
static int sample(struct session *session, const uint64_t interval[static EVENT_KINDS],
                  uint64_t duration_ns, struct profile **ret_profile, struct error *err)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    auto_close int signal_fd = signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signal_fd < 0)
        return error_system(err, NULL, "watch for Ctrl-C");
    if (session_configure(session, interval, err) < 0)
        return error_status(err);
    session_drain(session);
    struct window *window = session_open_window(session, interval, PROFILE_LIMIT_BYTES);
    if (!window)
        return error_memory(err);

    sigprocmask(SIG_BLOCK, &stops, NULL);
    announce(profile_get_summary(window_profile(window)), duration_ns);
    const char *early = wait_out(session, window, duration_ns, signal_fd);
    sigprocmask(SIG_UNBLOCK, &stops, NULL);
    progress_clear();

    *ret_profile = session_close_window(session, window);
    struct summary *summary = profile_summary(*ret_profile);
    snprintf(summary->partial, sizeof summary->partial, "%s", early ? early : "");
    snprintf(summary->reason, sizeof summary->reason, "on-demand");
    window_reconcile(*ret_profile);
    return profile_check(*ret_profile, err);
}

static int capture(const struct record_args *args, const char *selector,
                   const uint64_t interval[static EVENT_KINDS], struct profile **ret_profile,
                   struct error *err)
{
    char host[64] = "", owner[160], duration[TEXT_DURATION_BYTES], now[CLOCK_TEXT_BYTES];
    gethostname(host, sizeof host - 1);
    snprintf(owner, sizeof owner, "flamecar record (pid %d on %s, for %s from %s)", getpid(), host,
             text_from_duration(args->duration_ns, duration), clock_text(clock_real_ns(), now));

    auto_target *target = NULL;
    if (target_select(selector, &target, err) < 0)
        return error_status(err);
    auto_done(session_freep) struct session *session = NULL;
    if (session_open(target, owner, &session, err) < 0)
        return error_status(err);
    return sample(session, interval, args->duration_ns, ret_profile, err);
}

/* What a reader should know even if the report goes straight to a file. */
static void warn_of_doubts(const struct summary *summary)
{
    enum {
        NOTABLE_PERCENT = 5
    };
    char duration[TEXT_DURATION_BYTES];
    if (*summary->partial)
        log_warning("the profile is partial: %s after %s", summary->partial,
                    text_from_duration(summary->duration_ns, duration));
    if (!summary->samples)
        log_warning(
            "no samples: the JVM used almost no CPU; record while it is busy, or for longer");
    else if (summary->imprecise * 100 >= summary->samples * NOTABLE_PERCENT)
        log_warning("%" PRIu64 "%% of samples are imprecise: their code was compiled before "
                    "flamecar first attached, so inlined methods may be hidden; start the JVM with "
                    "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
                    summary->imprecise * 100 / summary->samples);
}

static int record(void *untyped, const struct text_list *operands, struct error *err)
{
    const struct record_args *args = untyped;
    uint64_t interval[EVENT_KINDS];
    auto_profile *profile = NULL;
    if (sampling_intervals(&args->sampling, interval, err) < 0 ||
        output_check(&args->output, err) < 0 ||
        upload_check(&args->upload, &args->output, err) < 0 ||
        capture(args, operands->count ? operands->items[0] : NULL, interval, &profile, err) < 0)
        return error_status(err);
    warn_of_doubts(profile_get_summary(profile));

    /* The capture cannot be repeated, so no failure stops the deliveries after it. */
    struct error failures[3] = {0};
    int status = upload_label(&args->upload, profile, &failures[0]);
    status |= output_deliver(&args->output, profile, &failures[1]);
    if (target_in_pod() && args->output.files.count && !failures[1].code)
        log_info("%s is inside this container. To get a profile out, leave -f off and redirect: "
                 "kubectl exec POD -c flamecar -- flamecar record -o html > cpu.html",
                 args->output.files.items[0]);
    status |= upload_deliver(&args->upload, &args->output, profile, &failures[2]);
    for (size_t i = 0; i < COUNT_OF(failures); i++)
        if (*failures[i].cause)
            log_error(&failures[i]);
    return status < 0 ? -EIO : 0;
}

static const struct command command = {
    .name = "record",
    .operands = "[TARGET]",
    .summary = "take one profile of a JVM, named by its pid, main class or container",
    .rank = 0,
    .max_operands = 1,
    .options =
        (const struct option_use[]){
            {&record_option_group, 0},
            {&sampling_option_group, offsetof(struct record_args, sampling)},
            {&output_option_group, offsetof(struct record_args, output)},
            {&upload_option_group, offsetof(struct record_args, upload)},
            {0},
        },
    .args_bytes = sizeof(struct record_args),
    .run = record,
};
COMMAND(command);

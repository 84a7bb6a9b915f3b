/* flamecar threads: a top for the JVM, or a thread dump. */
#include <stdio.h>

#include "cmd/command.h"
#include "cmd/output_file.h"
#include "cmd/upload.h"
#include "sidecar/base/clock.h"
#include "sidecar/base/log.h"
#include "sidecar/inspect/top.h"

#define TABLE_ROWS 30

struct threads_args {
    uint64_t duration_ns;
    struct top_options top;
    const char *limit;
    bool no_pause, dump, all_locks;
    struct output_options output; /* only its files and format */
    struct publish_options upload;
};

#define AT(field) offsetof(struct threads_args, field)

static const struct option_group threads_option_group = {
    "Threads",
    (const struct option_spec[]){
        {"duration", 'd', OPTION_DURATION, AT(duration_ns), "TIME", "1s", 10 * NS_PER_MS,
         3600 * NS_PER_S, "how long to watch the threads"},
        {"sort", 0, OPTION_TEXT, AT(top.sort), "COLUMN", "cpu",
         .help = "cpu, queue, name, state, count or tid"},
        {"top", 0, OPTION_TEXT, AT(limit), "N",
         .help = "rows to show, or 0 for all; by default 30 on a terminal, and all elsewhere"},
        {"only-threads", 0, OPTION_LIST, AT(top.only), "PATTERN",
         .help = "keep only threads with a matching name"},
        {"pools", 0, OPTION_FLAG, AT(top.pools),
         .help = "one row for each pool: pool-1-thread-17 joins pool-1-thread-*"},
        {"no-pause", 0, OPTION_FLAG, AT(no_pause),
         .help = "ask only the kernel: no safepoint, but no frames, and names are cut short"},
        {"dump", 0, OPTION_FLAG, AT(dump), .help = "give full stacks, lock owners and deadlocks"},
        {"all-locks", 0, OPTION_FLAG, AT(all_locks),
         .help = "dump, and find the owners of java.util.concurrent locks however large the heap "
                 "is; the JVM is paused while it walks the heap"},
        {"file", 'f', OPTION_LIST, AT(output.files), "FILE",
         .help = "write here, not to standard output; %p is the pid, %t the time"},
        {"output", 'o', OPTION_TEXT, AT(output.format), "FORMAT",
         .help = "text or json; by default json for a .json file, else text"},
        {0},
    },
};

static bool is_json(const struct format *format)
{
    return strcmp(format->name, "json") == 0;
}

/* Dumps are saved under many extensions, so any that is not JSON's means text. */
static struct format_choice choose(const char *name, const char *path)
{
    struct format_choice choice;
    struct error ignored;
    if (format_choose(name, path, &choice, &ignored) < 0 || !is_json(choice.format))
        (void)!format_choose("text", path, &choice, &ignored);
    return choice;
}

static const char *file_at(const struct threads_args *args, size_t position)
{
    return args->output.files.count ? args->output.files.items[position] : "-";
}

static int check(struct threads_args *args, struct error *err)
{
    const char *format = args->output.format;
    args->dump |= args->all_locks;
    if (format && strcasecmp(format, "text") != 0 && strcasecmp(format, "json") != 0)
        return error_usage(err, "choose text or json with -o", "threads cannot be written as '%s'",
                           format);
    if (args->limit && !text_to_count(args->limit, &args->top.limit))
        return error_usage(err, NULL, "--top: '%s' is not a whole number", args->limit);
    if (args->dump && args->no_pause)
        return error_usage(err, "leave out one of them",
                           "--dump needs the pause that --no-pause forbids");
    /* A sidecar's environment says where its captures go, and a glance at the table is not one. */
    if (!args->dump && args->upload.urls.count && !getenv("FLAMECAR_UPLOAD"))
        return error_usage(err, "add --dump", "only a thread dump can be uploaded");
    for (size_t i = 0; i < (args->output.files.count ?: 1); i++)
        if (output_file_check(file_at(args, i), choose(format, file_at(args, i)).format, err) < 0)
            return error_status(err);
    if (args->dump &&
        upload_check(&args->upload, &(struct output_options){.format = "text"}, err) < 0)
        return error_status(err);
    return top_check(&args->top, err);
}

static int take_dump(const struct threads_args *args, struct target *target, struct dump *dump,
                     struct error *err)
{
    if (dump_take(target, args->all_locks, dump, err) < 0)
        return error_status(err);
    if (dump_lacks_owners(dump) && dump_heap_is_small(target))
        return dump_take(target, true, dump, err);
    if (dump_lacks_owners(dump))
        log_warning("the owners of some java.util.concurrent locks are missing: --all-locks finds "
                    "them, and pauses the JVM while it walks its heap");
    return 0;
}

static int take_table(const struct threads_args *args, struct target *target, struct top *top,
                      struct error *err)
{
    if (top_measure(target, args->duration_ns, top, err) < 0)
        return error_status(err);
    struct error why;
    if (!args->no_pause && top_describe(target, top, &why) < 0)
        log_warning("showing only what the kernel knows: %s%s%s", why.cause,
                    *why.remedy ? "\n" : "", why.remedy);
    top_arrange(top, &args->top);
    return 0;
}

static void render(const struct threads_args *args, const struct top *top,
                   const struct summary *summary, const struct format *format, bool terminal,
                   struct buffer *out)
{
    struct top_options options = args->top;
    if (!args->limit && terminal && !is_json(format))
        options.limit = TABLE_ROWS;
    if (args->dump && is_json(format))
        dump_write_json(&top->dump, &options.only, summary, out);
    else if (args->dump)
        dump_write_text(&top->dump, &options.only, out);
    else if (is_json(format))
        top_write_json(top, &options, summary, out);
    else
        top_write_text(top, &options, out);
}

static int write_file(const struct threads_args *args, const struct top *top,
                      const struct summary *summary, const char *pattern, struct error *err)
{
    struct format_choice choice = choose(args->output.format, pattern);
    auto_buffer report = {0};
    render(args, top, summary, choice.format,
           output_file_is_stdout(pattern) && isatty(STDOUT_FILENO), &report);
    return output_file_deliver(pattern, &choice, summary, &report, &(bool){false}, err);
}

static int upload(const struct threads_args *args, const struct top *top,
                  const struct profile *profile, struct error *err)
{
    const struct format *format = choose(args->output.format, args->upload.urls.items[0]).format;
    for (size_t i = 0; i < args->upload.urls.count; i++)
        if (strncasecmp(args->upload.urls.items[i], "pyroscope+", strlen("pyroscope+")) == 0)
            log_warning("Pyroscope takes no thread dumps, so nothing goes there");
    auto_publisher *publisher = NULL;
    auto_buffer report = {0};
    render(args, top, profile_get_summary(profile), format, false, &report);
    if (report.failed)
        return error_memory(err);
    if (publisher_new(&args->upload, format->name, NULL, &publisher, err) < 0)
        return error_status(err);
    return publisher_send_bytes(publisher, profile, format, &report, err);
}

static int threads(void *untyped, const struct text_list *operands, struct error *err)
{
    struct threads_args *args = untyped;
    auto_target *target = NULL;
    auto_top top = {0};
    if (check(args, err) < 0 ||
        target_select(operands->count ? operands->items[0] : NULL, &target, err) < 0)
        return error_status(err);

    /* An empty profile carries the names and labels that every capture has. */
    auto_profile *profile = profile_new();
    if (!profile)
        return error_memory(err);
    struct summary *summary = profile_summary(profile);
    summary->start_ns = clock_real_ns();
    snprintf(summary->reason, sizeof summary->reason, "threads");
    json_object_update_new(summary->target, target_identity(target));
    if (upload_label(&args->upload, profile, err) < 0 ||
        (args->dump ? take_dump(args, target, &top.dump, err)
                    : take_table(args, target, &top, err)) < 0)
        return error_status(err);

    int status = 0;
    for (size_t i = 0; i < (args->output.files.count ?: 1); i++) {
        struct error failure;
        if (write_file(args, &top, summary, file_at(args, i), &failure) < 0) {
            log_error(&failure);
            status = -EIO;
        }
    }
    if (args->dump && args->upload.urls.count && upload(args, &top, profile, err) < 0)
        return error_status(err);
    return status;
}

static const struct command command = {
    .name = "threads",
    .operands = "[TARGET]",
    .summary = "show what each thread is doing, or dump their stacks, locks and deadlocks",
    .rank = 60,
    .max_operands = 1,
    .options =
        (const struct option_use[]){
            {&threads_option_group, 0, .typed_only = "do"},
            {&upload_option_group, AT(upload)},
            {0},
        },
    .args_bytes = sizeof(struct threads_args),
    .run = threads,
};
COMMAND(command);

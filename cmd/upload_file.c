/* flamecar upload: stores a saved profile as `record --upload` would have. */
#include <fcntl.h>

#include "cmd/command.h"
#include "cmd/upload.h"
#include "sidecar/sink/labels.h"

struct upload_args {
    const char *format;
    struct publish_options upload;
};

static const struct option_group format_option_group = {
    "Format",
    (const struct option_spec[]){
        {"output", 'o', OPTION_TEXT, offsetof(struct upload_args, format), "FORMAT",
         .help = "store this format in place of HTML and JFR"},
        {0},
    },
};

static int load(const char *path, struct profile **ret_profile, struct error *err)
{
    if (strstr(path, "://"))
        return error_usage(err, "flamecar upload FILE URL...", "the file comes before the URL");
    auto_close int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (fd < 0)
        return error_system(err, NULL, "cannot read %s", path);
    auto_input in = input_from_fd(fd, path);
    return format_read(&in, ret_profile, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

static int upload(void *untyped, const struct text_list *operands, struct error *err)
{
    struct upload_args *args = untyped;
    struct text_list *urls = &args->upload.urls;
    if (operands->count > 1)
        text_list_done(urls);
    for (size_t i = 1; i < operands->count; i++)
        if (!text_list_add(urls, operands->items[i], strlen(operands->items[i])))
            return error_memory(err);
    auto_profile *profile = NULL;
    if (load(operands->items[0], &profile, err) < 0)
        return error_status(err);
    if (!urls->count)
        return error_usage(err, "flamecar upload FILE URL...", "there is no URL to upload to");

    auto_publisher *publisher = NULL;
    if (publisher_new(&args->upload, args->format, NULL, &publisher, err) < 0 ||
        publish_label(&args->upload, profile, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < args->upload.labels.count; i++) /* these beat the file's own */
        if (labels_add(profile_summary(profile)->labels, args->upload.labels.items[i], err) < 0)
            return error_wrap(err, "--label");
    return publisher_send(publisher, profile, err);
}

static const struct command command = {
    .name = "upload",
    .operands = "FILE [URL...]",
    .summary = "store a saved profile at each URL, or where --upload says",
    .rank = 76,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options =
        (const struct option_use[]){
            {&format_option_group, 0},
            {&upload_option_group, offsetof(struct upload_args, upload)},
            {0},
        },
    .args_bytes = sizeof(struct upload_args),
    .run = upload,
};
COMMAND(command);

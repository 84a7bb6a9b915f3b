/* flamecar start: begins an open-ended profile. */
#include "cmd/bracket.h"
#include "cmd/command.h"
#include "cmd/sampling.h"
#include "sidecar/base/log.h"

struct start_args {
    struct bracket_options bracket;
    struct sampling_options sampling;
    struct client_options client;
};

static int start(void *untyped, const struct text_list *operands, struct error *err)
{
    const struct start_args *args = untyped;
    struct request request = {.duration_ns = REQUEST_ENDLESS};
    auto_client client = CLIENT_NONE;
    auto_reply reply = {0};
    if (bracket_name(&args->bracket, &request, err) < 0 ||
        sampling_parse(&args->sampling, &request.sampling, err) < 0 ||
        client_start(&client, &args->client, operands->count ? operands->items[0] : NULL,
                     "flamecar start (until `flamecar stop`)", &request, &reply, err) < 0)
        return error_status(err);
    char jvm[CLIENT_JVM_BYTES];
    bool named = strcmp(request.name, REQUEST_DEFAULT_NAME) != 0;
    log_info("profiling %s until `flamecar stop%s%s`", client_jvm_text(reply.json, jvm),
             named ? " --name " : "", named ? request.name : "");
    return 0;
}

static const struct command command = {
    .name = "start",
    .operands = "[TARGET]",
    .summary = "begin a profile that lasts until `stop`",
    .rank = 10,
    .max_operands = 1,
    .options =
        (const struct option_use[]){
            {&bracket_option_group, offsetof(struct start_args, bracket)},
            {&sampling_option_group, offsetof(struct start_args, sampling)},
            {&client_option_group, offsetof(struct start_args, client)},
            {0},
        },
    .args_bytes = sizeof(struct start_args),
    .run = start,
};
COMMAND(command);

#include "cmd/bracket.h"

#include <stdio.h>

const struct option_group bracket_option_group = {
    "Open-ended captures",
    (const struct option_spec[]){
        {"name", 0, OPTION_TEXT, offsetof(struct bracket_options, name), "NAME",
         REQUEST_DEFAULT_NAME, .help = "tells apart captures that are open at once"},
        {0},
    },
};

const struct option_use bracket_collect_options[] = {
    {&bracket_option_group, offsetof(struct bracket_args, bracket)},
    DELIVERY_OPTION_USES(offsetof(struct bracket_args, delivery)),
    {&client_option_group, offsetof(struct bracket_args, client)},
    {0},
};

int bracket_name(const struct bracket_options *options, struct request *request, struct error *err)
{
    int length = snprintf(request->name, sizeof request->name, "%s", options->name);
    if (length < 1 || length >= REQUEST_NAME_BYTES)
        return error_usage(err, NULL, "--name must have from 1 to %d characters",
                           REQUEST_NAME_BYTES - 1);
    return 0;
}

int bracket_collect(const struct bracket_args *args, const struct text_list *operands,
                    enum request_kind kind, struct error *err)
{
    struct request request = {kind};
    auto_reply reply = {0};
    if (bracket_name(&args->bracket, &request, err) < 0 ||
        delivery_check(&args->delivery, err) < 0 ||
        client_collect(&args->client, operands->count ? operands->items[0] : NULL, &request, &reply,
                       err) < 0)
        return error_status(err);
    return delivery_run(&args->delivery, reply.profile);
}

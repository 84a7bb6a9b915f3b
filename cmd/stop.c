/* flamecar stop: the end of an open-ended profile. */
#include "cmd/bracket.h"
#include "cmd/command.h"

static int stop(void *args, const struct text_list *operands, struct error *err)
{
    return bracket_collect(args, operands, REQUEST_STOP, err);
}

static const struct command command = {
    .name = "stop",
    .operands = "[TARGET]",
    .summary = "end a started profile, and write it",
    .rank = 12,
    .max_operands = 1,
    .options = bracket_collect_options,
    .args_bytes = sizeof(struct bracket_args),
    .run = stop,
};
COMMAND(command);

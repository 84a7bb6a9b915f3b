/* flamecar dump: an open-ended profile so far. */
#include "cmd/bracket.h"
#include "cmd/command.h"

static int dump(void *args, const struct text_list *operands, struct error *err)
{
    return bracket_collect(args, operands, REQUEST_DUMP, err);
}

static const struct command command = {
    .name = "dump",
    .operands = "[TARGET]",
    .summary = "write what a started profile has so far, and let it go on",
    .rank = 11,
    .max_operands = 1,
    .options = bracket_collect_options,
    .args_bytes = sizeof(struct bracket_args),
    .run = dump,
};
COMMAND(command);

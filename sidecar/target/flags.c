#include "sidecar/target/flags.h"

#include "sidecar/target/launch.h"

struct flags flags_read(struct target *target)
{
    struct launch launch;
    launch_read(target, &launch);
    return launch.flags;
}

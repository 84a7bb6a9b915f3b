#include "sidecar/target/flags.h"

#include "sidecar/target/counters.h"
#include "sidecar/target/internal.h"
#include "sidecar/target/launch.h"

void flags_from_counters(const struct buffer *file, struct flags *flags)
{
    char attachable = *counters_text(file, "sun.rt.jvmCapabilities");
    if (attachable != '0' && attachable != '1')
        return;
    if (!flags->known)
        launch_apply_text(counters_text(file, "java.rt.vmArgs"), flags);
    flags->attach_disabled = attachable == '0';
    /* The arguments may be cut short, but -Xrs shows anyway: it starts no signal dispatcher. */
    flags->known = true;
}

struct flags flags_read(struct target *target)
{
    struct flags flags = flags_from_memory(target);
    if (flags.known)
        return flags;
    flags = launch_read_flags(target);

    /* Only the file that it has mapped: one of the same name may be left from an earlier JVM. */
    auto_buffer counters = {0};
    target_read_map(target);
    if (*target->counters_path &&
        target_read_file(target, target->counters_path, COUNTERS_MAX_BYTES, &counters) == 0)
        flags_from_counters(&counters, &flags);
    return flags;
}

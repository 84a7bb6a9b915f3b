#include "sidecar/target/flags.h"

#include "sidecar/target/internal.h"
#include "sidecar/target/launch.h"

enum {
    MAX_COUNTERS_BYTES = 2 << 20, /* the largest PerfDataMemorySize */
};

/* An hsperfdata file, in the byte order of its processor, which is ours. */
struct counters_header {
    uint8_t magic[4], byte_order, major, minor, accessible;
    uint32_t used_bytes, overflow_bytes;
    uint64_t modified;
    uint32_t first_offset, count;
};

struct counter {
    uint32_t size_bytes, name_offset, vector_length;
    uint8_t type, flags, units, variability;
    uint32_t data_offset;
};

/* The text at `offset` in an entry, or "" if it does not end there. */
static const char *text_in(const uint8_t *entry, uint32_t size, uint32_t offset)
{
    return offset < size && memchr(entry + offset, 0, size - offset) ? (const char *)entry + offset
                                                                     : "";
}

static const char *find_counter(const struct buffer *file, const char *name)
{
    struct counters_header header;
    struct counter counter;
    if (file->size < sizeof header)
        return "";
    memcpy(&header, file->data, sizeof header);
    if (memcmp(header.magic, "\xca\xfe\xc0\xc0", 4) != 0 || header.major != 2)
        return "";
    for (size_t at = header.first_offset; at + sizeof counter <= file->size;
         at += counter.size_bytes) {
        const uint8_t *entry = file->data + at;
        memcpy(&counter, entry, sizeof counter);
        if (counter.size_bytes < sizeof counter || counter.size_bytes > file->size - at)
            break;
        if (strcmp(text_in(entry, counter.size_bytes, counter.name_offset), name) == 0)
            return text_in(entry, counter.size_bytes, counter.data_offset);
    }
    return "";
}

void flags_from_counters(const struct buffer *file, struct flags *flags)
{
    char attachable = *find_counter(file, "sun.rt.jvmCapabilities");
    if (attachable != '0' && attachable != '1')
        return;
    if (!flags->known)
        launch_apply_text(find_counter(file, "java.rt.vmArgs"), flags);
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
        target_read_file(target, target->counters_path, MAX_COUNTERS_BYTES, &counters) == 0)
        flags_from_counters(&counters, &flags);
    return flags;
}

#include "sidecar/target/counters.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "sidecar/base/clock.h"
#include "sidecar/target/flags.h"
#include "sidecar/target/internal.h"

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

struct entry {
    const char *name, *text;
    uint64_t number; /* 0 unless it is a positive long */
};

/* Start *at at 0. */
static bool next_entry(const struct buffer *copy, size_t *at, struct entry *ret_entry)
{
    struct counters_header header;
    struct counter counter;
    if (!*at) {
        if (copy->size < sizeof header)
            return false;
        memcpy(&header, copy->data, sizeof header);
        if (memcmp(header.magic, "\xca\xfe\xc0\xc0", 4) != 0 || header.major != 2)
            return false;
        *at = header.first_offset;
    }
    if (*at + sizeof counter > copy->size)
        return false;
    const uint8_t *bytes = copy->data + *at;
    memcpy(&counter, bytes, sizeof counter);
    if (counter.size_bytes < sizeof counter || counter.size_bytes > copy->size - *at)
        return false;
    int64_t number = 0;
    if (counter.type == 'J' && counter.data_offset <= counter.size_bytes - sizeof number)
        memcpy(&number, bytes + counter.data_offset, sizeof number);
    *ret_entry = (struct entry){text_in(bytes, counter.size_bytes, counter.name_offset),
                                text_in(bytes, counter.size_bytes, counter.data_offset),
                                (uint64_t)MAX(number, 0)};
    *at += counter.size_bytes;
    return true;
}

const char *counters_text(const struct buffer *copy, const char *name)
{
    struct entry entry;
    for (size_t at = 0; next_entry(copy, &at, &entry);)
        if (strcmp(entry.name, name) == 0)
            return entry.text;
    return "";
}

static bool matches(const struct entry *entry, const char *pattern)
{
    return strncmp(entry->name, pattern, strcspn(pattern, "?")) == 0 &&
           fnmatch(pattern, entry->name, 0) == 0;
}

bool counters_parse(const struct buffer *copy, struct counters_values *ret_values)
{
    struct counters_values values = {0};
    uint64_t ticks_per_s = 0, gc_ticks = 0, safepoint_ticks = 0;
    bool shenandoah = false;
    struct entry entry;
    for (size_t at = 0; next_entry(copy, &at, &entry);) {
        if (strcmp(entry.name, "sun.os.hrt.frequency") == 0)
            ticks_per_s = entry.number;
        else if (strcmp(entry.name, "sun.rt.safepointTime") == 0)
            safepoint_ticks = entry.number;
        else if (matches(&entry, "sun.gc.collector.?.time"))
            gc_ticks += entry.number;
        else if (matches(&entry, "sun.gc.collector.?.name"))
            shenandoah |= strstr(entry.text, "Shenandoah") != NULL;
        else if (matches(&entry, "sun.gc.generation.?.space.?.used"))
            values.heap_used_bytes += entry.number;
        else if (matches(&entry, "sun.gc.generation.?.capacity"))
            values.heap_committed_bytes += entry.number;
    }
    if (!ticks_per_s)
        return false;
    /* Shenandoah times whole cycles, most of which is not a pause. */
    if (shenandoah)
        gc_ticks = MIN(gc_ticks, safepoint_ticks);
    values.gc_pause_ns = (uint64_t)((unsigned __int128)gc_ticks * NS_PER_S / ticks_per_s);
    values.safepoint_ns = (uint64_t)((unsigned __int128)safepoint_ticks * NS_PER_S / ticks_per_s);
    *ret_values = values;
    return true;
}

void counters_init(struct counters *counters, struct target *target)
{
    *counters = (struct counters){.fd = -1};
    /* The JVM maps the file a moment after libjvm. */
    if (!*target->counters_path)
        target_read_map(target);
    if (*target->counters_path)
        counters->fd = target_open_file(target, target->counters_path);
    if (counters->fd < 0 && (counters->offset = flags_counters_address(target)))
        counters->fd = target_open_proc(target, "mem");
}

void counters_done(struct counters *counters)
{
    closep(&counters->fd);
    buffer_done(&counters->copy);
}

bool counters_read(struct counters *counters, struct counters_values *ret_values)
{
    struct counters_header header;
    struct buffer *copy = &counters->copy;
    if (counters->fd < 0 ||
        pread(counters->fd, &header, sizeof header, (off_t)counters->offset) != sizeof header)
        return false;
    size_t size = MIN(header.used_bytes, COUNTERS_MAX_BYTES);
    copy->size = 0;
    if (!buffer_reserve(copy, size) ||
        pread(counters->fd, copy->data, size, (off_t)counters->offset) != (ssize_t)size)
        return false;
    copy->size = size;
    return counters_parse(copy, ret_values);
}

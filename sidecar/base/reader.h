/* A bounds-checked cursor over untrusted bytes. Failure is sticky: a read past the end yields
 * zero and sets `failed`, so read a whole record and check once. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct reader {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct reader reader_over(const void *bytes, size_t size)
{
    const uint8_t *start = bytes;
    return (struct reader){.at = start, .end = size ? start + size : start};
}

static inline size_t reader_left(const struct reader *in)
{
    return (size_t)(in->end - in->at);
}

static inline void reader_fail(struct reader *in)
{
    in->at = in->end;
    in->failed = true;
}

/* Returns the next `size` bytes in place, or NULL. */
static inline const uint8_t *reader_take(struct reader *in, uint64_t size)
{
    const uint8_t *start = in->at;
    if (size > reader_left(in)) {
        reader_fail(in);
        return NULL;
    }
    if (size)
        in->at += size;
    return start;
}

/* A reader over the next `size` bytes; a failed one if there are fewer. */
static inline struct reader reader_slice(struct reader *in, uint64_t size)
{
    const uint8_t *start = reader_take(in, size);
    return in->failed ? *in : reader_over(start, size);
}

static inline void reader_copy(struct reader *in, void *out, size_t size)
{
    const uint8_t *start = reader_take(in, size);
    if (start)
        memcpy(out, start, size);
    else
        memset(out, 0, size);
}

#define DEFINE_READER(name, type, to_host)                                                         \
    static inline type reader_##name(struct reader *in)                                            \
    {                                                                                              \
        type value;                                                                                \
        reader_copy(in, &value, sizeof value);                                                     \
        return to_host(value);                                                                     \
    }
DEFINE_READER(u8, uint8_t, )
DEFINE_READER(le16, uint16_t, le16toh)
DEFINE_READER(le32, uint32_t, le32toh)
DEFINE_READER(le64, uint64_t, le64toh)
DEFINE_READER(be16, uint16_t, be16toh)
DEFINE_READER(be32, uint32_t, be32toh)
DEFINE_READER(be64, uint64_t, be64toh)

/* Seven bits a byte, low bits first, as in DWARF and protobuf. */
static inline uint64_t reader_uleb(struct reader *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = reader_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    reader_fail(in);
    return 0;
}

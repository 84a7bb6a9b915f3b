/* The parts of the JFR writer: its encoding, its types and its constant pools. */
#pragma once

#include "sidecar/format/jfr.h"

enum jfr_type_id {
    TYPE_BOOLEAN = 4,
    TYPE_INT,
    TYPE_LONG,
    TYPE_STRING,
    TYPE_CLASS,
    TYPE_THREAD,
    TYPE_LOADER,
    TYPE_FRAME_TYPE,
    TYPE_THREAD_STATE,
    TYPE_STACK,
    TYPE_FRAME,
    TYPE_METHOD,
    TYPE_PACKAGE,
    TYPE_SYMBOL,

    TYPE_LABEL,
    TYPE_CATEGORY,
    TYPE_CONTENT_TYPE,
    TYPE_TIMESTAMP,
    TYPE_TIMESPAN,
    TYPE_DATA_AMOUNT,

    TYPE_EXECUTION_SAMPLE,
    TYPE_WALL_SAMPLE,
    TYPE_MONITOR_ENTER,
    TYPE_ALLOCATION,
    TYPE_LIVE_OBJECT,
    TYPE_MALLOC,
    TYPE_RECORDING,
    TYPE_SETTING,
    TYPE_SUMMARY,
    TYPE_SAMPLE,
    TYPE_POINT,
    TYPE_END,
};

enum {
    JFR_MAX_VARINT_BYTES = 9
};

/* Seven bits a byte, low bits first; a ninth byte holds eight. Returns the end. */
static inline uint8_t *jfr_put_varint(uint8_t *at, uint64_t value)
{
    for (int i = 1; i < JFR_MAX_VARINT_BYTES && value > 0x7f; i++, value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void jfr_add_varints(struct buffer *out, const uint64_t *values, size_t count)
{
    if (!buffer_reserve(out, count * JFR_MAX_VARINT_BYTES))
        return;
    uint8_t *at = out->data + out->size;
    for (size_t i = 0; i < count; i++)
        at = jfr_put_varint(at, values[i]);
    out->size = (size_t)(at - out->data);
}

#define jfr_add(out, ...)                                                                          \
    jfr_add_varints(out, (const uint64_t[]){__VA_ARGS__},                                          \
                    sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static inline void jfr_add_string(struct buffer *out, const char *text, size_t size)
{
    jfr_add(out, JFR_STRING_UTF8, size);
    buffer_add(out, text, size);
}

static inline void jfr_add_text(struct buffer *out, const char *text)
{
    jfr_add_string(out, text, strlen(text));
}

/* An event of any length starts with five bytes for its size, which jfr_end_event fills. */
static inline size_t jfr_begin_event(struct buffer *out)
{
    size_t start = out->size;
    buffer_add(out, "\x80\x80\x80\x80", 5);
    return start;
}

static inline void jfr_end_event(struct buffer *out, size_t start)
{
    for (size_t i = 0; i < 5 && !out->failed; i++)
        out->data[start + i] |= (uint8_t)((out->size - start) >> (7 * i) & 0x7f);
}

/* The event that describes every type above. */
void jfr_add_metadata(struct buffer *out);

/* What events use to refer to the pools. A stack's key is its id plus one. */
struct jfr_keys {
    uint32_t *threads;      /* by thread */
    uint32_t *leaf_classes; /* by stack: its FRAME_CLASS leaf, which JFR keeps apart; or 0 */
    uint32_t *sources;      /* by source: a symbol, like the three below */
    uint32_t events[EVENT_KINDS], states[STATE_KINDS], series[SERIES_KINDS];
};

void jfr_keys_done(struct jfr_keys *keys);

/* Adds the event that holds the pools, and fills zeroed `keys`. False if out of memory. */
must_use bool jfr_add_pools(struct buffer *out, const struct profile *profile,
                            struct jfr_keys *keys);

/* The key of a jdk.types.ThreadState. CPU samples take 0, by which jfrconv knows them. */
static inline uint64_t jfr_state_key(enum thread_state state)
{
    return (uint64_t)state + 1;
}

/* The names that compilers for the JVM make up, and what they stand for. */
#pragma once

#include "sidecar/profile/names.h"

/* Part of a name. */
struct span {
    const char *text;
    size_t size;
};

static inline bool span_starts(struct span span, const char *prefix)
{
    return span.size >= strlen(prefix) && memcmp(span.text, prefix, strlen(prefix)) == 0;
}

static inline bool span_ends(struct span span, const char *suffix)
{
    size_t size = strlen(suffix);
    return span.size >= size && memcmp(span.text + span.size - size, suffix, size) == 0;
}

static inline bool span_is(struct span span, const char *text)
{
    return span.size == strlen(text) && span_starts(span, text);
}

static inline const char *span_find(struct span span, const char *text)
{
    /* Most names lack even the first character, and memmem is slow to start. */
    const char *first = memchr(span.text, *text, span.size);
    return first ? memmem(first, span.size - (size_t)(first - span.text), text, strlen(text))
                 : NULL;
}

static inline struct span span_from(struct span span, size_t offset)
{
    return (struct span){span.text + offset, span.size - offset};
}

/* Takes any of these characters off the end. */
static inline struct span span_trim(struct span span, const char *characters)
{
    while (span.size && span.text[span.size - 1] && strchr(characters, span.text[span.size - 1]))
        span.size--;
    return span;
}

#define DIGITS "0123456789"

struct method_name {
    struct span class, method;
    struct span file; /* the source file; may be empty */
};

/* Each appends the name and returns true if the method is of its language. */
bool clojure_add_name(struct buffer *out, const struct method_name *name, enum name_use *ret_use);
bool jruby_add_name(struct buffer *out, const struct method_name *name, bool simple);

bool jruby_is_plumbing(const struct method_name *name);

/* Turns raw frame names into what their authors wrote. */
#pragma once

#include "sidecar/base/buffer.h"
#include "sidecar/profile/profile.h"

struct name_style {
    bool raw;        /* keep names as the JVM and the symbol tables have them */
    bool simple;     /* leave out packages */
    bool signatures; /* add parameter types */
    bool lines;      /* add :123 */
    bool annotate;   /* add _[j], _[i], _[0], _[1] or _[k] */
};

/* Appends the frame's name, as printable UTF-8. Returns false for plumbing that reports fold away.
 * `scratch` is working space that the caller keeps between calls. */
bool name_add(struct buffer *out, const struct profile *profile, struct frame frame,
              const struct name_style *style, struct buffer *scratch);

/* The suffix that marks a kind in collapsed stacks, or "". */
const char *name_kind_suffix(enum frame_kind kind);

static inline bool frame_is_java(enum frame_kind kind)
{
    return kind <= FRAME_INLINED;
}

#include "sidecar/profile/names.h"

#include <libiberty/demangle.h>

#include "sidecar/base/text.h"

const char *name_kind_suffix(enum frame_kind kind)
{
    static const char *const suffixes[FRAME_KINDS] = {
        [FRAME_JAVA] = "_[j]",     [FRAME_INTERPRETED] = "_[0]", [FRAME_C1] = "_[1]",
        [FRAME_COMPILED] = "_[j]", [FRAME_INLINED] = "_[i]",     [FRAME_KERNEL] = "_[k]",
    };
    return suffixes[kind] ? suffixes[kind] : "";
}

bool name_add(struct buffer *out, const struct profile *profile, struct frame frame,
              const struct name_style *style, struct buffer *scratch)
{
    size_t size;
    const char *name = profile_string(profile, frame.name, &size);
    auto_free char *plain = style->raw ? NULL : cplus_demangle(name, DMGL_AUTO);
    scratch->size = 0;
    buffer_add(scratch, plain ? plain : name, plain ? strlen(plain) : size);
    if (style->signatures)
        buffer_add_text(scratch, profile_string(profile, frame.signature, NULL));
    if (style->lines && frame.line)
        buffer_printf(scratch, ":%u", frame.line);
    if (style->annotate)
        buffer_add_text(scratch, name_kind_suffix(frame.kind));
    text_add_printable(out, buffer_text(scratch), scratch->size);
    return true;
}

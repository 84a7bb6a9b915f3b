#include "sidecar/format/markup.h"

#include "sidecar/profile/summary.h"

void markup_add_text(struct buffer *out, const char *text, size_t size)
{
    auto_buffer printable = {0};
    text_add_printable(&printable, text, size);
    out->failed |= printable.failed;
    for (const char *at = buffer_text(&printable); *at; at++) {
        if (strchr("<>&\"'", *at)) {
            buffer_printf(out, "&#%d;", *at);
        } else if (!strncmp(at, "\xef\xbf\xbe", 3) || !strncmp(at, "\xef\xbf\xbf", 3)) {
            /* XML has no way to write U+FFFE and U+FFFF. */
            buffer_printf(out, "\\xef\\xbf\\x%02x", (uint8_t)at[2]);
            at += 2;
        } else {
            buffer_add_byte(out, (uint8_t)*at);
        }
    }
}

void markup_add_title(struct buffer *out, const struct summary *summary, bool comparison,
                      const struct report_options *options)
{
    const char *title = options->title;
    if (!title || !*title) {
        const char *pod = summary_target_text(summary, "pod");
        title = pod ? pod : summary_target_text(summary, "main_class");
        if (comparison)
            buffer_add_text(out, title ? "Comparison: " : "Comparison");
        else if (!title)
            title = "Flame graph";
    }
    if (title)
        text_add_printable(out, title, strlen(title));
}

const char *markup_kind_name(enum frame_kind kind)
{
    static const char *const names[FRAME_KINDS] = {
        [FRAME_JAVA] = "java",       [FRAME_INTERPRETED] = "interpreted",
        [FRAME_C1] = "c1",           [FRAME_COMPILED] = "compiled",
        [FRAME_INLINED] = "inlined", [FRAME_STUB] = "stub",
        [FRAME_NATIVE] = "native",   [FRAME_JVM] = "jvm",
        [FRAME_KERNEL] = "kernel",   [FRAME_CLASS] = "class",
        [FRAME_THREAD] = "thread",   [FRAME_NOTE] = "note",
    };
    return names[kind];
}

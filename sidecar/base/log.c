#include "sidecar/base/log.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "sidecar/base/clock.h"
#include "sidecar/base/text.h"

static enum log_style current_style;

void log_set_style(enum log_style style)
{
    current_style = style;
}

static void add_lines(struct buffer *out, const char *text)
{
    for (;;) {
        size_t length = strcspn(text, "\n");
        text_add_printable(out, text, length);
        if (!text[length])
            return;
        /* Indented, so that a continuation never passes for a message of its own. */
        buffer_add_text(out, "\n  ");
        text += length + 1;
    }
}

static void add_json(struct buffer *out, const char *level, const char *message, const char *fix)
{
    char now[CLOCK_TEXT_BYTES];
    auto_json json_t *line =
        json_pack("{ss ss so so*}", "time", clock_text(clock_real_ns(), now), "level", level,
                  "message", text_to_json(message), "fix", *fix ? text_to_json(fix) : NULL);
    auto_free char *text = json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII);
    buffer_add_text(out, text ? text : "{}");
}

static void emit(const char *level, const char *message, const char *fix)
{
    auto_buffer out = {0};
    char now[CLOCK_TEXT_BYTES];
    if (current_style == LOG_JSON) {
        add_json(&out, level, message, fix);
    } else {
        if (current_style == LOG_TEXT)
            buffer_printf(&out, "%s %s: ", clock_text(clock_real_ns(), now), level);
        else if (strcmp(level, "info") == 0)
            buffer_add_text(&out, "flamecar: ");
        else
            buffer_printf(&out, "flamecar: %s: ", level);
        add_lines(&out, message);
        if (*fix) {
            buffer_add_text(&out, "\n  fix: ");
            add_lines(&out, fix);
        }
    }
    buffer_add_byte(&out, '\n');
    if (!out.failed)
        fwrite(out.data, 1, out.size, stderr);
}

static __attribute__((format(printf, 2, 0))) void emit_formatted(const char *level,
                                                                 const char *format, va_list args)
{
    char message[4096];
    vsnprintf(message, sizeof message, format, args);
    emit(level, message, "");
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit_formatted("info", format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit_formatted("warning", format, args);
    va_end(args);
}

void log_error(const struct error *err)
{
    emit("error", err->cause, err->remedy);
}

#include "sidecar/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_detail(struct error *err, const char *detail)
{
    size_t used = strlen(err->cause);
    snprintf(err->cause + used, sizeof err->cause - used, ": %s", detail);
}

void error_fill(struct error *err, int code, bool system, const char *remedy, const char *format,
                ...)
{
    /* Built aside, since the arguments may point into *err. */
    struct error filled = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(filled.cause, sizeof filled.cause, format, args);
    va_end(args);
    if (system)
        append_detail(&filled, strerror(code));
    snprintf(filled.remedy, sizeof filled.remedy, "%s", remedy ? remedy : "");
    *err = filled;
}

void error_prefix(struct error *err, const char *format, ...)
{
    struct error before = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->cause, sizeof err->cause, format, args);
    va_end(args);
    append_detail(err, before.cause);
}

void error_advise(struct error *err, const char *format, ...)
{
    char remedy[sizeof err->remedy] = "";
    va_list args;
    va_start(args, format);
    vsnprintf(remedy, sizeof remedy, format, args);
    va_end(args);
    memcpy(err->remedy, remedy, sizeof remedy);
}

/* An error is a cause and, when known, the remedy. Functions return 0 or a negative errno and
 * fill the caller's struct; callers add context; whoever handles the error logs it once. */
#pragma once

#include <stdbool.h>

#include "sidecar/base/cleanup.h"

struct error {
    int code;   /* positive errno */
    bool usage; /* the command line was wrong: exit status 2 */
    char cause[2048];
    char remedy[1536]; /* may be empty, or span lines */
};

void error_fill(struct error *err, int code, bool system, const char *remedy, const char *format,
                ...) printf_like(5);

/* Each returns -code. `remedy` may be NULL. error_system also appends errno's text. */
#define error_set(err, errno_code, remedy, ...)                                                    \
    (error_fill(err, errno_code, false, remedy, __VA_ARGS__), error_status(err))
#define error_system(err, remedy, ...)                                                             \
    (error_fill(err, errno, true, remedy, __VA_ARGS__), error_status(err))
#define error_usage(err, remedy, ...)                                                              \
    (error_fill(err, EINVAL, false, remedy, __VA_ARGS__), (err)->usage = true, -EINVAL)
#define error_memory(err) error_set(err, ENOMEM, "raise flamecar's memory limit", "out of memory")

/* Puts "context: " before the cause and returns -code. */
#define error_wrap(err, ...) (error_prefix(err, __VA_ARGS__), error_status(err))
void error_prefix(struct error *err, const char *format, ...) printf_like(2);

/* Replaces the remedy with formatted text. */
void error_advise(struct error *err, const char *format, ...) printf_like(2);

/* Always negative, in a way that compilers and analysers can see. */
static inline int error_status(const struct error *err)
{
    int status = -err->code;
    return status < 0 ? status : -EIO;
}

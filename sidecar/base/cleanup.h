/* Scoped cleanup and explicit ownership transfer. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define must_use __attribute__((warn_unused_result))
#define printf_like(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Calls `function(&variable)` when the variable leaves its scope. */
#define auto_done(function) __attribute__((cleanup(function)))

/* Defines `function##p`, so that `auto_done(function##p)` frees a pointer of this type. */
#define DEFINE_CLEANUP(type, function)                                                             \
    static inline void function##p(__typeof__(type) *owned)                                        \
    {                                                                                              \
        if (*owned)                                                                                \
            function(*owned);                                                                      \
    }

static inline void freep(void *owned)
{
    free(*(void **)owned);
}

/* Closes *fd if it is open and sets it to -1. Leaves errno alone. */
static inline void closep(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

#define auto_free auto_done(freep)
#define auto_close auto_done(closep)
#define auto_json auto_done(json_decrefp)

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#define take_ptr(owner)                                                                            \
    ({                                                                                             \
        __typeof__(*(owner)) taken_ = *(owner);                                                    \
        *(owner) = NULL;                                                                           \
        taken_;                                                                                    \
    })

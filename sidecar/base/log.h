/* Messages to standard error, one write each, from any thread. Control characters other than
 * newline are escaped, so that text from a target cannot drive a terminal. */
#pragma once

#include "sidecar/base/error.h"

enum log_style {
    LOG_PLAIN, /* for a person at a command line */
    LOG_TEXT,  /* time and level first */
    LOG_JSON,  /* one object a line: time, level, message, fix */
};

/* Call before starting threads. */
void log_set_style(enum log_style style);

void log_info(const char *format, ...) printf_like(1);
void log_warning(const char *format, ...) printf_like(1);
void log_error(const struct error *err);

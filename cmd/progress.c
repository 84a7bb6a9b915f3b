#include "cmd/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "sidecar/base/clock.h"

enum {
    BAR_COLUMNS = 30,
    DEFAULT_COLUMNS = 80
};

void progress_show(uint64_t elapsed_ns, uint64_t total_ns, uint64_t samples)
{
    static const char done[] = "##############################",
                      to_do[] = "..............................";
    if (!isatty(STDERR_FILENO))
        return;
    elapsed_ns = MIN(elapsed_ns, total_ns);
    int filled = (int)(elapsed_ns * BAR_COLUMNS / total_ns);
    char line[160];
    snprintf(line, sizeof line,
             "[%.*s%.*s] %" PRIu64 "/%" PRIu64 "s  %" PRIu64 " samples  Ctrl-C ends early", filled,
             done, BAR_COLUMNS - filled, to_do, elapsed_ns / NS_PER_S,
             (total_ns + NS_PER_S - 1) / NS_PER_S, samples);
    /* A line that wraps cannot be drawn over. */
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    fprintf(stderr, "\r%.*s\033[K", (size.ws_col ? size.ws_col : DEFAULT_COLUMNS) - 1, line);
}

void progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

#include "sidecar/sink/period.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "sidecar/base/clock.h"
#include "sidecar/sink/timestamp.h"

#define MONTH "/20[0-9][0-9]/[01][0-9]/"
#define DAY MONTH "[0-3][0-9]/"
#define SECOND DAY "[0-2][0-9][0-5][0-9][0-5][0-9]Z"

static bool read_period(const char *at, struct period *out)
{
    char text[32];
    uint64_t length_s = 86400, first_ns;
    if (fnmatch(SECOND "*", at, 0) == 0) {
        snprintf(text, sizeof text, "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s", at + 1, at + 6, at + 9,
                 at + 12, at + 14, at + 16);
        length_s = 1;
    } else if (fnmatch(DAY "*", at, 0) == 0) {
        snprintf(text, sizeof text, "%.4s-%.2s-%.2s", at + 1, at + 6, at + 9);
    } else if (fnmatch(MONTH "*", at, 0) == 0) {
        snprintf(text, sizeof text, "%.4s-%.2s-01", at + 1, at + 6);
        length_s *= 31;
    } else {
        return false;
    }
    if (!timestamp_parse(text, &first_ns))
        return false;
    *out = (struct period){first_ns, first_ns + length_s * NS_PER_S};
    return true;
}

struct period period_of_path(const char *path)
{
    struct period period = {0, UINT64_MAX};
    for (const char *at = path; (at = strstr(at, "/20")); at++)
        read_period(at, &period);
    return period;
}

#include "sidecar/sink/timestamp.h"

#include <string.h>

#include "sidecar/base/clock.h"

static const char *take_time_of_day(const char *at, struct tm *parts, uint64_t *fraction_ns)
{
    at = strptime(at, "%H:%M", parts);
    if (at && *at == ':')
        at = strptime(at + 1, "%S", parts);
    if (at && *at == '.')
        for (uint64_t unit_ns = NS_PER_S / 10; *++at >= '0' && *at <= '9'; unit_ns /= 10)
            *fraction_ns += (uint64_t)(*at - '0') * unit_ns;
    if (at && *at)
        at = *at == 'z' ? at + 1 : strptime(at, "%z", parts);
    return at;
}

bool timestamp_parse(const char *text, uint64_t *ret_unix_ns)
{
    struct tm parts = {0};
    uint64_t fraction_ns = 0;
    const char *at = strptime(text, "%Y-%m-%d", &parts);
    if (at && *at && strchr("Tt ", *at))
        at = take_time_of_day(at + 1, &parts, &fraction_ns);
    if (!at || *at)
        return false;
    long zone_s = parts.tm_gmtoff;
    int day = parts.tm_mday;
    time_t seconds = timegm(&parts) - zone_s;
    /* timegm turns 30 February into a day in March. */
    if (parts.tm_mday != day || seconds < 0 || (uint64_t)seconds >= UINT64_MAX / NS_PER_S - 86400)
        return false;
    *ret_unix_ns = (uint64_t)seconds * NS_PER_S + fraction_ns;
    return true;
}

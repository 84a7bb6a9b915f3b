#include "sidecar/profile/pattern.h"

#include <ctype.h>

static bool same(char wanted, char found)
{
    return wanted == found || (wanted == '.' && found == '/');
}

static bool matches_whole(const char *pattern, const char *name, size_t size)
{
    const char *after_star = NULL;
    for (size_t at = 0, retry = 0; at < size;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = at;
        } else if (*pattern && same(*pattern, name[at])) {
            pattern++;
            at++;
        } else if (after_star) {
            pattern = after_star;
            at = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

static bool splits_word(const char *name, size_t size, size_t at)
{
    return at > 0 && at < size && in_word(name[at - 1]) && in_word(name[at]);
}

bool pattern_matches(const char *pattern, const char *name, size_t size)
{
    if (strchr(pattern, '*'))
        return matches_whole(pattern, name, size);
    size_t length = strlen(pattern);
    for (size_t at = 0; length && at + length <= size; at++)
        if (matches_whole(pattern, name + at, length) && !splits_word(name, size, at) &&
            !splits_word(name, size, at + length))
            return true;
    return false;
}

bool pattern_matches_any(const struct text_list *patterns, const char *name, size_t size)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (pattern_matches(patterns->items[i], name, size))
            return true;
    return false;
}

/* The patterns that choose frames and threads by name. */
#pragma once

#include "sidecar/base/text.h"

/* With a `*`, which stands for any text, a pattern must match the whole name. Without one it
 * matches whole words anywhere: HashMap matches java/util/HashMap.get, but not LinkedHashMap.
 * A dot in the pattern also matches a slash. */
bool pattern_matches(const char *pattern, const char *name, size_t size);
bool pattern_matches_any(const struct text_list *patterns, const char *name, size_t size);

/* When a stored capture began, as far as its path tells. Private to this folder. */
#pragma once

#include <stdint.h>

/* From first_ns up to but not including end_ns. */
struct period {
    uint64_t first_ns, end_ns;
};

/* By the last YYYY/MM/, YYYY/MM/DD/ or YYYY/MM/DD/HHMMSSZ in the path; else all of time. A year on
 * its own could be anything, such as a namespace. */
struct period period_of_path(const char *path);

/* A one-line progress bar on standard error. It draws nothing unless that is a terminal. */
#pragma once

#include <stdint.h>

void progress_show(uint64_t elapsed_ns, uint64_t total_ns, uint64_t samples);
void progress_clear(void);

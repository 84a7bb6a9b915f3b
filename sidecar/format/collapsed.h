/* Collapsed stacks: one `root;caller;leaf count` a line. */
#pragma once

#include "sidecar/format/format.h"

format_write_fn collapsed_write;
format_diff_fn collapsed_write_diff;
format_sniff_fn collapsed_sniff;
format_read_fn collapsed_read;

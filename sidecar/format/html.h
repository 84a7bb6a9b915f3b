/* The flame graph page: one offline file that holds the viewer and the whole profile. */
#pragma once

#include "sidecar/format/format.h"

format_write_fn html_write;
format_diff_fn html_write_diff;
format_sniff_fn html_sniff;
format_read_fn html_read;

/* A flame graph of one event as a picture. In a browser it also zooms. */
#pragma once

#include "sidecar/format/format.h"

format_write_fn svg_write;
format_diff_fn svg_write_diff;

/* honest-profiler's log. It does not record its interval, so the profile is unitless. */
#pragma once

#include "sidecar/format/format.h"

format_sniff_fn hpl_sniff;
format_read_fn hpl_read;

/* -e and -i: what to sample, and how often. */
#pragma once

#include "cmd/options.h"
#include "sidecar/service/sampling.h"

extern const struct option_group sampling_option_group; /* fills a struct sampling_options */

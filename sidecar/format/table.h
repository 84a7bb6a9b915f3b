/* The rows of the format table, in the order in which readers are tried. Ends with a NULL name. */
#pragma once

#include "sidecar/format/format.h"

extern const struct format format_table[];

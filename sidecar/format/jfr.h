/* Java Flight Recorder files: ours, the JDK's and async-profiler's.
 *
 * We write every sample twice. A flamecar.Sample event holds it exactly, and is all that we read
 * back. Standard events say the same to other tools, as nearly as their fields allow. */
#pragma once

#include "sidecar/format/format.h"

#define JFR_MAGIC "FLR"
/* The descriptor of a method that has none. JMC needs one, and async-profiler uses this. */
#define JFR_NO_DESCRIPTOR "()L;"

enum {
    JFR_HEADER_BYTES = 68,
    JFR_METADATA_EVENT = 0,
    JFR_POOL_EVENT = 1,
};

enum jfr_string_tag {
    JFR_STRING_NULL,
    JFR_STRING_EMPTY,
    JFR_STRING_POOLED,
    JFR_STRING_UTF8,
    JFR_STRING_UTF16,
    JFR_STRING_LATIN1,
};

/* How a frame kind is stored. jfrconv takes no frame types but these seven, with these ids, so a
 * kind that has none of its own is also named in the frameKind field of the frame's class. */
struct jfr_frame_kind {
    uint8_t type_id;
    const char *type, *class_mark;
};

extern const struct jfr_frame_kind jfr_frame_kinds[FRAME_KINDS];

format_write_fn jfr_write;
format_sniff_fn jfr_sniff;
format_read_fn jfr_read;

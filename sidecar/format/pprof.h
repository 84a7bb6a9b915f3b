/* pprof: a gzipped protocol buffer, defined by profile.proto in github.com/google/pprof. */
#pragma once

#include "sidecar/format/format.h"

/* A comment that starts with this holds the summary, as JSON. */
#define PPROF_SUMMARY_COMMENT "flamecar summary: "

enum pprof_wire_type {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
};

/* Field numbers. */
enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
    PPROF_TIME = 9,
    PPROF_DURATION,
    PPROF_PERIOD_TYPE,
    PPROF_PERIOD,
    PPROF_COMMENT,
    PPROF_DEFAULT_TYPE,
    PPROF_DOC_URL,

    PPROF_ID = 1, /* of a mapping, location or function */
    PPROF_TYPE_NAME = 1,
    PPROF_TYPE_UNIT,
    PPROF_SAMPLE_LOCATIONS = 1,
    PPROF_SAMPLE_VALUES,
    PPROF_SAMPLE_LABEL,
    PPROF_LABEL_KEY = 1,
    PPROF_LABEL_TEXT,
    PPROF_LABEL_NUMBER,
    PPROF_MAPPING_HAS_FUNCTIONS = 7,
    PPROF_LOCATION_MAPPING = 2,
    PPROF_LOCATION_ADDRESS,
    PPROF_LOCATION_LINE,
    PPROF_LINE_FUNCTION = 1,
    PPROF_LINE_NUMBER,
    PPROF_FUNCTION_NAME = 2,
    PPROF_FUNCTION_SYSTEM_NAME,
    PPROF_FUNCTION_FILE,
};

/* The two sample types of each event: the names by which Go and Pyroscope know them. */
struct pprof_types {
    const char *count, *weight;
};

extern const struct pprof_types pprof_types[EVENT_KINDS];

format_write_fn pprof_write;
format_sniff_fn pprof_sniff;
format_read_fn pprof_read;

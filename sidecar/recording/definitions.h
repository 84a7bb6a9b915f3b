/* What the agent has defined in this epoch: methods, sites and stubs by id, and threads by slot.
 * Records are checked as they are added, so what comes out is sound. Zero-initialise to start. */
#pragma once

#include "agent/wire.h"
#include "sidecar/base/buffer.h"
#include "sidecar/base/reader.h"

/* Past either, the agent is asked for a new epoch; past four times either, records are refused. */
#define DEFINITIONS_EPOCH_BYTES (4u << 20)
#define DEFINITIONS_EPOCH_IDS (128u << 10)

struct defined_thread {
    uint32_t tid;
    uint32_t serial; /* changes whenever the slot is defined again; 0 if it never was */
    char *name;
};

struct definitions {
    struct buffer records;
    uint32_t *offsets; /* into `records`, by id; 0 if undefined */
    size_t id_count, id_capacity;
    uint32_t epoch;
    struct defined_thread *threads;
    size_t thread_count, thread_capacity;
    uint32_t last_serial;
};

struct defined_method {
    const char *name; /* pkg/Class.method */
    const char *signature, *source_file;
    const struct wire_line *lines;
    uint32_t line_count;
};

/* A site has scopes; a stub or a class has a name. */
struct defined_code {
    const struct wire_scope *scopes;
    uint32_t scope_count, tier;
    const char *name;
};

void definitions_done(struct definitions *definitions);

/* Takes any record but a sample. A malformed one is ignored. */
void definitions_add(struct definitions *definitions, enum wire_record_type type,
                     struct reader payload);

bool definitions_want_epoch(const struct definitions *definitions);

/* False if the id is not of that kind. What they point at is valid until the next addition. */
bool definitions_method(const struct definitions *definitions, uint32_t id,
                        struct defined_method *ret_method);
bool definitions_code(const struct definitions *definitions, uint32_t id,
                      struct defined_code *ret_code);

/* NULL if the slot has not been defined. */
const struct defined_thread *definitions_thread(const struct definitions *definitions,
                                                uint32_t slot);

/* 0 if unknown. */
uint32_t definitions_line(const struct defined_method *method, uint32_t bci);

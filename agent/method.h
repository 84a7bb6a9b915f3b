/* Java methods: telling them apart, and defining them to the sidecar. Signal-safe.
 *
 * A Method's address says nothing lasting: unloading frees it, and the next class may get the same
 * addresses for its Method, its constant pool and even its Symbols. So a method is known by a hash
 * of its names' contents, read afresh at every sighting. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A method on its way to an id. The caller sets `method`; methods_identify fills in the rest. */
struct sighting {
    uintptr_t method, const_method, pool, holder, class_name, name;
    uint64_t key;
    uint32_t bci; /* the caller's own */
    uint32_t id;  /* 0 if this is no method, METHOD_NO_ROOM if it could not be defined */
};

#define METHOD_NO_ROOM UINT32_MAX

/* Takes many at once, so that their cache misses overlap. */
void methods_identify(struct sighting *sightings, size_t count);

/* The bci that an interpreter's bcp stands for: WIRE_NO_BCI in a native method, and -1 if it does
 * not belong to the method. */
int32_t method_bci(uintptr_t const_method, uintptr_t bcp);

/* The id of a Klass's name; 0 if it has none or there is no room. */
uint32_t method_class_id(uintptr_t klass);

bool method_class_is_named(uintptr_t klass, const char *name);
bool method_is_named(uintptr_t method, const char *class_name, const char *name);

/* Reads one number of HotSpot's UNSIGNED5 coding and moves *at past it. */
uint32_t method_read_number(uintptr_t *at);

/* Look-ups in the tables that libjvm exports about itself. Not for signal handlers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A field's offset or, if it is static, its address. */
#define VMSTRUCTS_MISSING UINTPTR_MAX

/* `address` is any address in libjvm. False if the library has no such tables. */
bool vmstructs_open(const void *address);

/* `names` is one or more of "Type::field", with spaces between; the first that exists wins. */
uintptr_t vmstructs_field(const char *names);

/* The same for type names, giving the size. */
uintptr_t vmstructs_size(const char *names);

struct vm_flag {
    uintptr_t address; /* 0 if the JVM has no such flag */
    bool is_default;   /* nobody set it through the JVM */
};

struct vm_flag vmstructs_flag(const char *name);
bool vmstructs_flag_is_on(const char *name);

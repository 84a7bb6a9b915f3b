/* One-off questions about a mapped file, which need no index. */
#pragma once

#include "sidecar/native/native.h"

/* The file address of a variable in the full symbol table, by its raw name; 0 if there is none. */
uint64_t native_file_variable(const struct native_file *file, const char *name);

/* Whether the file has other code than these four bytes at the file address. False if unknown. */
bool native_file_contradicts(const struct native_file *file, uint64_t address, uint32_t code);

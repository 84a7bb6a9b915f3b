/* One-off questions about a mapped file, which need no index. */
#pragma once

#include "sidecar/native/native.h"

/* The file addresses of variables in the full symbol table, by their raw names; 0 for any that is
 * not there. */
void native_file_variables(const struct native_file *file, const char *const *names, size_t count,
                           uint64_t *ret_addresses);

/* Whether the file has other code than these four bytes at the file address. False if unknown. */
bool native_file_contradicts(const struct native_file *file, uint64_t address, uint32_t code);

/* Files compiled into the binary. */
#pragma once

#include <stddef.h>

/* Defines the bytes name[0 .. EMBED_SIZE(name)), followed by a NUL, from a path relative to the
 * top of the tree or to the build folder. The Makefile lists the path as a prerequisite. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ":\n.incbin \"" path "\"\n" #name           \
            "_end:\n.byte 0\n.popsection");                                                        \
    extern __attribute__((visibility("hidden"))) const char name[], name##_end[]

#define EMBED_SIZE(name) ((size_t)(name##_end - (name)))

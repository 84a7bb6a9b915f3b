/* Reading the few Java objects that we need straight from the heap, with no JNI call and no
 * barrier. Objects move, so a reading counts only if heap_epoch is the same, and not 0, before and
 * after it; under collectors that move objects concurrently, it may be stale even then. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

struct heap_layout {
    bool known;
    bool compressed, coloured;
    uintptr_t oop_base;
    uint32_t oop_shift;
    uint32_t array_length, array_data;
    uint32_t thread_name, string_value, string_coder;
    uintptr_t collecting, collections; /* addresses in the CollectedHeap */
};

extern struct heap_layout java_heap;

/* Leaves `known` false if anything is missing. */
void heap_init(JNIEnv *env);

/* The rest are signal-safe. */
uint64_t heap_epoch(void);

/* The name of a JavaThread's java.lang.Thread, as a String object; or 0. */
uintptr_t heap_thread_name(uintptr_t java_thread);

/* Writes as much of a String as fits, in modified UTF-8. Returns the number of bytes. */
uint32_t heap_read_string(uintptr_t string, char *out, uint32_t room);

/* Telling the sidecar what a thread is called. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define THREAD_NAME_KERNEL_BYTES 16

/* Sends a thread's name if it is new or has changed. `kernel_name` is NULL for the calling thread,
 * and empty if unknown; `vm_thread` is used only for other threads. False if the ring is full. */
bool thread_name_update(uint32_t slot, uintptr_t vm_thread, const char *kernel_name,
                        uint64_t now_ns);

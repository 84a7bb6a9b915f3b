/* Telling the sidecar what the sampled thread is called. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Sends the calling thread's name if it is new or has changed. False if the ring is full. */
bool thread_name_update(uint32_t slot, uint64_t now_ns);

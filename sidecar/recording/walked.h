/* A sample as the agent walked it: checked, with each physical frame still an id or an address. */
#pragma once

#include "sidecar/recording/libraries.h"

/* Besides the kinds on the wire: stands for the stack of a thread that no sample has seen. */
#define WALKED_UNSAMPLED (WIRE_FRAME_GAP + 1)

struct walked_frame {
    uint32_t kind; /* enum wire_frame. WIRE_FRAME_ADDRESS: in no library that we can find */
    uint32_t number, detail;
};

struct walked {
    struct wire_sample head;
    size_t depth;
    struct walked_frame *frames; /* leaf first */
};

/* `frames` must have room for WIRE_MAX_WORDS. False if the record is malformed. */
must_use bool walked_read(struct walked *walked, struct reader payload,
                          struct libraries *libraries);

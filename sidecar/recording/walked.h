/* A sample as the agent walked it: checked, with each physical frame still an id or an address. */
#pragma once

#include "sidecar/recording/libraries.h"

struct walked_frame {
    enum wire_frame kind; /* WIRE_FRAME_ADDRESS: in no library that we can find */
    uint32_t number, detail;
};

struct walked {
    struct wire_sample head;
    size_t depth;
    struct walked_frame frames[WIRE_MAX_WORDS]; /* leaf first */
};

/* False if the record is malformed. */
must_use bool walked_read(struct walked *walked, struct reader payload,
                          struct libraries *libraries);

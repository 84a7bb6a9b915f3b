#include "sidecar/recording/walked.h"

#include "sidecar/base/clock.h"

#define MAX_WEIGHT (24 * 3600 * NS_PER_S)

static uint32_t next_word(struct reader *in)
{
    uint32_t word;
    reader_copy(in, &word, sizeof word);
    return word;
}

static struct walked_frame read_frame(struct reader *in, struct libraries *libraries)
{
    uint32_t word = next_word(in);
    struct walked_frame frame = {word >> WIRE_FRAME_SHIFT, word & WIRE_FRAME_NUMBER, 0};
    if (frame.kind == WIRE_FRAME_INTERPRETED || frame.kind == WIRE_FRAME_NATIVE) {
        frame.detail = next_word(in);
    } else if (frame.kind == WIRE_FRAME_ADDRESS) {
        uint64_t address = (uint64_t)frame.number << 32 | next_word(in);
        struct native_place place;
        frame.number = 0;
        if (libraries_locate(libraries, address, next_word(in), &place))
            frame = (struct walked_frame){WIRE_FRAME_NATIVE, place.file, place.address};
    } else if (frame.kind > WIRE_FRAME_GAP) {
        reader_fail(in);
    }
    return frame;
}

bool walked_read(struct walked *walked, struct reader payload, struct libraries *libraries)
{
    reader_copy(&payload, &walked->head, sizeof walked->head);
    for (walked->depth = 0; reader_left(&payload) && walked->depth < WIRE_MAX_WORDS;)
        walked->frames[walked->depth++] = read_frame(&payload, libraries);
    return !payload.failed && !reader_left(&payload) && walked->head.end < WIRE_ENDS &&
           walked->head.weight <= MAX_WEIGHT;
}

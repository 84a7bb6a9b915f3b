/* Profiles for tests: made from text or at random, and described as text. */
#pragma once

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "sidecar/base/clock.h"
#include "sidecar/format/format.h"
#include "sidecar/profile/summary.h"

#define START_NS (UINT64_C(1800000000) * NS_PER_S)
#define INTERVAL_NS (10 * NS_PER_MS)

static struct error err;

#define assert_works(call)                                                                         \
    do {                                                                                           \
        if ((call) < 0)                                                                            \
            fail_msg("%s", err.cause);                                                             \
    } while (0)

static inline uint32_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1442695040888963407U;
    return (uint32_t)((*seed >> 32) % limit);
}

static inline struct profile *timed_profile(uint64_t duration_ns)
{
    struct profile *profile = profile_new();
    assert_non_null(profile);
    profile_summary(profile)->start_ns = START_NS;
    profile_summary(profile)->duration_ns = duration_ns;
    profile_summary(profile)->interval[EVENT_CPU] = INTERVAL_NS;
    return profile;
}

static inline void add_counted(struct profile *profile, struct sample sample)
{
    summary_count(profile_summary(profile), &sample);
    profile_add_sample(profile, sample);
}

/* From "root;caller;leaf", as Java frames. */
static inline uint32_t stack_from(struct profile *profile, const char *text)
{
    uint32_t frames[32];
    size_t depth = 0;
    for (size_t size; *text; text += size + (text[size] == ';')) {
        size = strcspn(text, ";");
        frames[depth++] =
            profile_add_frame(profile, (struct frame){profile_add_string(profile, text, size)});
    }
    return profile_add_stack(profile, frames, depth);
}

static inline uint32_t random_string(struct profile *profile, uint64_t *seed)
{
    static const char *const pieces[] = {"a",  "B",  "/", ".", "$",    "[",  ";",    " ", "()V",
                                         "_Z", "\n", "",  "é", "\xff", "\"", "\x1b", "7"};
    auto_buffer text = {0};
    for (uint32_t count = random_below(seed, 6); count--;) {
        const char *piece = pieces[random_below(seed, COUNT_OF(pieces))];
        buffer_add(&text, piece, *piece ? strlen(piece) : 1);
    }
    return profile_add_string(profile, buffer_text(&text), text.size);
}

static inline uint32_t random_stack(struct profile *profile, uint64_t *seed)
{
    uint32_t frames[12], depth = random_below(seed, COUNT_OF(frames));
    for (uint32_t i = 0; i < depth; i++) {
        uint64_t own_seed = random_below(seed, 60);
        struct frame frame = {.name = random_string(profile, &own_seed)};
        frame.kind = random_below(seed, FRAME_KINDS);
        if (random_below(seed, 2)) {
            frame.signature = random_string(profile, &own_seed);
            frame.file = random_string(profile, &own_seed);
            frame.line = random_below(seed, UINT64_C(1) << random_below(seed, 31));
        }
        frames[i] = profile_add_frame(profile, frame);
    }
    return profile_add_stack(profile, frames, depth);
}

/* Uses every field, with awkward names. */
static inline struct profile *random_profile(uint64_t seed, size_t samples)
{
    struct profile *profile = timed_profile(60 * NS_PER_S);
    struct summary *summary = profile_summary(profile);
    for (size_t i = 0; i < samples; i++) {
        struct sample sample = {.stack = random_stack(profile, &seed)};
        struct thread thread = {random_string(profile, &seed)};
        thread.tid = random_below(&seed, 5);
        sample.thread = profile_add_thread(profile, thread);
        sample.source = profile_add_source(profile, random_string(profile, &seed));
        sample.time_ns =
            i % 9 ? START_NS - NS_PER_S + random_below(&seed, 61000) * (NS_PER_MS + 1) : 0;
        sample.weight = 1 + random_below(&seed, 3 * INTERVAL_NS);
        sample.event = (uint8_t)random_below(&seed, EVENT_KINDS);
        sample.flags = (uint8_t)random_below(&seed, 8);
        sample.state = (uint8_t)random_below(&seed, STATE_KINDS);
        sample.count = 1 + random_below(&seed, 3);
        sample.objects = random_below(&seed, 1000);
        summary->interval[sample.event] = INTERVAL_NS;
        add_counted(profile, sample);
    }
    for (enum series series = 0; series < SERIES_KINDS; series++)
        profile_add_point(profile, (struct point){START_NS + series, random_below(&seed, NS_PER_S),
                                                  UINT64_C(1) << (series * 5 % 63), series});
    summary->dropped = 3;
    summary->handler_ns = 123456;
    summary->cpu_ns_kernel = 7 * NS_PER_S;
    summary->throttled_ns = 5;
    strcpy(summary->reason, "schedule");
    strcpy(summary->partial, "the JVM exited");
    json_object_set_new(summary->target, "pod", json_string("shop-1"));
    json_object_set_new(summary->target, "pid", json_integer(7));
    json_object_set_new(summary->labels, "version", json_string("42"));
    return profile;
}

static inline void render(struct buffer *out, const struct profile *profile, const char *format,
                          const struct report_options *options)
{
    struct format_choice choice;
    out->size = 0;
    assert_works(format_choose(format, NULL, &choice, &err));
    assert_works(format_render(&choice, profile, options, out, &err));
}

static inline void assert_renders(const struct profile *profile, const char *format,
                                  const struct report_options *options, const char *expected)
{
    auto_buffer out = {0};
    render(&out, profile, format, options);
    assert_string_equal(buffer_text(&out), expected);
}

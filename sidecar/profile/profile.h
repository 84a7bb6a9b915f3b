/* A profile: interned strings, frames and stacks, and the weighted samples that use them.
 *
 * Everything is named by a dense uint32_t id. A profile belongs to one thread at a time. Running
 * out of memory or past a limit is sticky: interning then returns 0, and profile_check says why. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "sidecar/base/error.h"

enum frame_kind {
    FRAME_JAVA, /* tier unknown, as in most imported files */
    FRAME_INTERPRETED,
    FRAME_C1,
    FRAME_COMPILED,
    FRAME_INLINED,
    FRAME_STUB,   /* code that the JVM generates outside any method */
    FRAME_NATIVE, /* libc, JNI libraries */
    FRAME_JVM,    /* libjvm */
    FRAME_KERNEL,
    FRAME_CLASS,  /* an allocated or contended class, as the leaf */
    FRAME_THREAD, /* the root that -t adds */
    FRAME_NOTE,   /* lost or unattributed time: [unsampled], [dropped], [broken: ...] */
    FRAME_KINDS,
};

/* Names are raw, as the JVM or the symbol table has them: "pkg/Class.method", "_ZN3Foo3barEv".
 * Reports make them readable. */
struct frame {
    uint32_t name;      /* string */
    uint32_t signature; /* string: the method descriptor, or 0 */
    uint32_t file;      /* string: the source file or native library, or 0 */
    uint32_t line;      /* 0 if unknown */
    uint32_t kind;      /* enum frame_kind */
};

enum event {
    EVENT_CPU,
    EVENT_WALL,
    EVENT_LOCK,
    EVENT_ALLOC,
    EVENT_LIVE,
    EVENT_NATIVEMEM,
    EVENT_KINDS,
};

enum sample_flag {
    SAMPLE_BROKEN = 1,    /* the stack does not reach its thread's root */
    SAMPLE_IMPRECISE = 2, /* the leaf is in code compiled before attach */
    SAMPLE_SYNTHETIC = 4, /* stands for time that no walk saw; not counted in `samples` */
};

struct sample {
    uint64_t time_ns; /* Unix time; 0 if unknown */
    uint64_t weight;  /* ns or bytes */
    uint32_t stack;
    uint32_t thread; /* 0 if unknown */
    uint8_t event;   /* enum event */
    uint8_t flags;   /* enum sample_flag */
};

struct thread {
    uint32_t name; /* string */
    uint32_t tid;  /* as the JVM sees it */
};

/* Quantities recorded beside the stacks. A point covers the duration_ns that end at time_ns. */
enum series {
    SERIES_CPU_NS,       /* the kernel's count for the process */
    SERIES_THROTTLED_NS, /* the container's */
    SERIES_MEMORY_BYTES, /* the container's working set */
    SERIES_GC_PAUSE_NS,
    SERIES_HEAP_BYTES,
    SERIES_KINDS,
};

struct point {
    uint64_t time_ns, duration_ns, value;
    uint32_t series; /* enum series */
};

/* How far a profile can be trusted. Whoever fills the profile fills this too. */
struct summary {
    uint64_t start_ns, duration_ns; /* Unix time */
    uint64_t interval[EVENT_KINDS]; /* the weight that prints as a count of 1 */
    uint64_t samples, dropped, broken, imprecise;
    uint64_t handler_ns; /* over all samples: sample_ns_avg is this by `samples` */
    uint64_t cpu_ns_sampled, cpu_ns_kernel, throttled_ns;
    char partial[160]; /* why the capture ended early; empty if it is whole */
    char reason[160];  /* why it was taken: "on-demand", "schedule", ... */
    json_t *target;    /* object, owned, never NULL: see target_identity */
    json_t *labels;    /* object of strings, owned, never NULL */
};

struct profile;

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)
#define auto_profile auto_done(profile_freep) struct profile

must_use int profile_check(const struct profile *profile, struct error *err);

struct summary *profile_summary(struct profile *profile);

/* String 0 is empty. Any bytes are accepted. */
uint32_t profile_add_string(struct profile *profile, const char *bytes, size_t size);
uint32_t profile_add_frame(struct profile *profile, struct frame frame);
/* Frames run from the root to the leaf. Stack 0 is empty. */
uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth);
uint32_t profile_add_thread(struct profile *profile, struct thread thread);
void profile_add_sample(struct profile *profile, struct sample sample);
void profile_add_point(struct profile *profile, struct point point);

#include "sidecar/recording/waits.h"

#define LOCKS "java/util/concurrent/locks/"

/* Every waiting thread keeps a copy, and the JVM chooses the names. */
static char *copy_class(const char *name, size_t length)
{
    if (length > WAIT_MAX_CLASS_BYTES)
        for (length = WAIT_MAX_CLASS_BYTES; length && (name[length] & 0xc0) == 0x80;)
            length--;
    return strndup(name, length);
}

/* The Java methods of a stack, from the leaf down. */
struct methods {
    const struct definitions *definitions;
    const struct walked *walked;
    size_t frame;
    uint32_t scope;
};

/* "" at the end. */
static const char *next_method(struct methods *methods)
{
    for (; methods->frame < methods->walked->depth; methods->frame++, methods->scope = 0) {
        struct walked_frame frame = methods->walked->frames[methods->frame];
        struct defined_code code = {&(struct wire_scope){frame.number},
                                    frame.kind == WIRE_FRAME_INTERPRETED};
        if (frame.kind == WIRE_FRAME_CODE)
            definitions_code(methods->definitions, frame.number, &code);
        struct defined_method method;
        if (methods->scope < code.scope_count &&
            definitions_method(methods->definitions, code.scopes[methods->scope++].method, &method))
            return method.name;
    }
    return "";
}

/* `prefixes` ends with NULL. */
static bool starts_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes;
}

#define STARTS_WITH(name, ...) starts_with_any(name, (const char *const[]){__VA_ARGS__, NULL})

/* A thread that parks while it acquires a synchronizer is contending for whatever class called the
 * synchronizer. One that awaits a condition, a latch or a future is only waiting for work. */
static char *parked_on(struct methods *methods)
{
    const char *name;
    do
        name = next_method(methods);
    while (STARTS_WITH(name, (LOCKS "LockSupport."), "java/lang/VirtualThread.",
                       "java/lang/System$", "jdk/internal/misc/VirtualThreads."));
    if (!STARTS_WITH(name, LOCKS "AbstractQueuedSynchronizer.",
                     LOCKS "AbstractQueuedLongSynchronizer.", LOCKS "StampedLock."))
        return NULL;
    const char *synchronizer = name;
    while (STARTS_WITH(name, LOCKS "AbstractQueuedSynchronizer.",
                       LOCKS "AbstractQueuedLongSynchronizer."))
        name = next_method(methods);
    if (STARTS_WITH(name, "java/util/concurrent/CountDownLatch."))
        return NULL;
    /* Taking a lock back after a condition: its class is not on the stack. */
    if (!*name || STARTS_WITH(name, LOCKS "AbstractQueued"))
        name = synchronizer;
    return copy_class(name, strcspn(name, STARTS_WITH(name, LOCKS) ? "$." : "."));
}

static struct wait explain_blocked(struct methods *methods)
{
    const char *leaf = next_method(methods);
    if (STARTS_WITH(leaf, "jdk/internal/misc/Unsafe.park", "sun/misc/Unsafe.park"))
        return (struct wait){STATE_PARKED, parked_on(methods)};
    return (struct wait){STARTS_WITH(leaf, "java/lang/Thread.sleep") ? STATE_SLEEPING
                                                                     : STATE_WAITING};
}

struct wait wait_explain(const struct definitions *definitions, const struct wire_change *change,
                         const struct walked *walked)
{
    struct defined_code class = {0};
    switch (change->state) {
    case WIRE_ENTERING_MONITOR:
        definitions_code(definitions, change->lock_class, &class);
        class.name = class.name ? class.name : "[unknown class]";
        return (struct wait){STATE_BLOCKED, copy_class(class.name, strlen(class.name))};
    case WIRE_BLOCKED:
        return explain_blocked(&(struct methods){definitions, walked});
    case WIRE_ASLEEP:
        return (struct wait){walked->depth ? STATE_IO : STATE_WAITING};
    default:
        return (struct wait){STATE_WAITING};
    }
}

void wait_done(struct wait *wait)
{
    free(take_ptr(&wait->lock_class));
}

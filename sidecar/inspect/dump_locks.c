/* Who waits for whom in a thread dump. */
#include "sidecar/base/index.h"
#include "sidecar/inspect/dump.h"

enum {
    MAX_NAME_LINES = 64
};

struct links {
    struct dump *dump;
    struct dump_lock *locks; /* each that has an owner, once */
    size_t count, capacity;
    struct index by_address;
    struct index waiters_by_name;
};

static void links_done(struct links *links)
{
    free(links->locks);
    index_done(&links->by_address);
    index_done(&links->waiters_by_name);
}

static struct dump_thread *owner_of(const struct links *links, uint64_t address)
{
    struct index_probe probe =
        index_probe(&links->by_address, index_hash(&address, sizeof address));
    for (uint32_t item; index_next(&probe, &item);)
        if (links->locks[item].address == address)
            return links->locks[item].owner;
    return NULL;
}

static bool own(struct links *links, uint64_t address, struct dump_thread *owner)
{
    if (!owner || !address || owner_of(links, address))
        return true;
    if (!array_reserve(links->locks, links->capacity, links->count + 1))
        return false;
    links->locks[links->count] = (struct dump_lock){address, .owner = owner};
    return index_add(&links->by_address, index_hash(&address, sizeof address),
                     (uint32_t)links->count++);
}

/* The waiting thread whose name, in quotes, starts `text`. Names need not be unique: the owner of
 * `lock` does not wait for it, and most likely waits for the lock that the report names next. */
static struct dump_thread *find_waiter(const struct links *links, struct dump_text text,
                                       uint64_t lock, uint64_t next_lock)
{
    struct dump_thread *found = NULL;
    struct dump_text rest = text, line;
    for (int lines = 0; lines < MAX_NAME_LINES && dump_next_line(&rest, &line); lines++) {
        if (!line.size || line.at[line.size - 1] != '"')
            continue;
        size_t size = (size_t)(line.at - text.at) + line.size - 1;
        struct index_probe probe = index_probe(&links->waiters_by_name, index_hash(text.at, size));
        for (uint32_t item; index_next(&probe, &item);) {
            struct dump_thread *thread = &links->dump->threads[item];
            if (thread->name.size != size || memcmp(thread->name.at, text.at, size) != 0 ||
                thread->awaited.address == lock)
                continue;
            if (thread->awaited.address == next_lock)
                return thread;
            found = found ? found : thread;
        }
    }
    return found;
}

/* The lock in the next "waiting for ownable synchronizer 0x..." or "... (object 0x...", or 0. */
static uint64_t take_reported_lock(struct dump_text *rest)
{
    *rest = dump_after(*rest, ":\n  waiting ");
    struct dump_text line = {0};
    dump_next_line(rest, &line);
    struct dump_text monitor = dump_after(line, "(object 0x");
    const char *digits = monitor.at ? monitor.at : dump_after(line, " 0x").at;
    return digits ? strtoull(digits, NULL, 16) : 0;
}

/* The JVM's own report of deadlocks names owners that the stacks do not. */
static bool take_reported_owners(struct links *links)
{
    for (struct dump_text rest = links->dump->trailer; rest.size;) {
        struct dump_text cycle = rest;
        rest = dump_after(rest, "\n\nJava stack information for the threads listed above:\n==");
        cycle.size -= rest.size;
        for (uint64_t first = take_reported_lock(&cycle), lock = first, next; lock; lock = next) {
            struct dump_text name = cycle;
            next = take_reported_lock(&cycle);
            dump_skip(&name, "  in JNI,");
            if ((dump_skip(&name, "  which is held by \"") ||
                 dump_skip(&name, " which is held by \"")) &&
                !own(links, lock, find_waiter(links, name, lock, next ? next : first)))
                return false;
        }
    }
    return true;
}

/* Each thread waits for at most one other, so a walk that meets itself has found a cycle. */
static void find_cycles(struct dump *dump)
{
    for (uint32_t i = 0; i < dump->thread_count; i++) {
        struct dump_thread *thread = &dump->threads[i];
        for (; thread && !thread->visit; thread = thread->awaited.owner)
            thread->visit = i + 1;
        if (!thread || thread->visit != i + 1)
            continue;
        for (dump->deadlock_count++; thread && !thread->deadlock; thread = thread->awaited.owner)
            thread->deadlock = dump->deadlock_count;
    }
}

bool dump_link_locks(struct dump *dump)
{
    auto_done(links_done) struct links links = {dump};
    for (uint32_t i = 0; i < dump->thread_count; i++) {
        struct dump_thread *thread = &dump->threads[i];
        for (size_t k = 0; k < thread->held_count; k++)
            if (!own(&links, dump->held[thread->first_held + k].address, thread))
                return false;
        if (thread->awaited.address &&
            !index_add(&links.waiters_by_name, index_hash(thread->name.at, thread->name.size), i))
            return false;
    }
    if (!take_reported_owners(&links))
        return false;
    for (size_t i = 0; i < dump->thread_count; i++) {
        struct dump_thread *thread = &dump->threads[i];
        thread->awaited.owner = owner_of(&links, thread->awaited.address);
        /* A thread caught just as it takes a monitor both awaits and holds it. */
        if (thread->awaited.owner == thread && thread->state != STATE_PARKED)
            thread->awaited.owner = NULL;
    }
    find_cycles(dump);
    /* Only the JVM can tell a deadlock from a thread that has been woken and has yet to run. */
    if (!dump_after(dump->trailer, "\nFound one Java-level deadlock:").at) {
        for (size_t i = 0; i < dump->thread_count; i++)
            dump->threads[i].deadlock = 0;
        dump->deadlock_count = 0;
    }
    return true;
}

/* What the spool's threads share. `lock` guards all of it, and is never held over a system call
 * that could block. Private to this folder. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "sidecar/sink/spool.h"
#include "sidecar/sink/spool_file.h"

enum spool_place {
    SPOOL_ARRIVED, /* in memory, on its way to the directory */
    SPOOL_MEMORY,
    SPOOL_DISK,
    SPOOL_PLACES,
};

struct spool_entry {
    TAILQ_ENTRY(spool_entry) link;
    struct spool_lane *lane;
    struct spool_name name;
    enum spool_place place;
    struct buffer record; /* empty while on disk */
    size_t size;          /* of the record */
    unsigned failures;
    bool busy; /* a thread is using it without the lock */
    char key[];
};

struct spool_lane {
    struct spool *spool;
    struct sink *sink;
    uint64_t identity;
    TAILQ_HEAD(spool_entries, spool_entry) entries; /* oldest first */
    struct spool_stats stats;
    uint64_t retry_ns; /* monotonic */
    unsigned failures; /* in a row */
    unsigned refusals; /* in this flush, of a kind that waiting will not cure */
};

struct spool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int dir_fd; /* or -1 */
    uint64_t limit_bytes, used_bytes[SPOOL_PLACES], last_order;
    unsigned flushes; /* in progress */
    _Atomic bool stopping;
    pthread_t *threads;
    size_t thread_count, lane_count;
    struct spool_lane lanes[];
};

/* With the lock. A waiter also wakes at the monotonic deadline, unless that is 0. */
void spool_wait(struct spool *spool, uint64_t deadline_ns);

/* With the lock, which these release for a while. They remove the entry, its file included. */
void spool_forget(struct spool_entry *entry);
void spool_evict(struct spool_entry *entry, const char *why);

/* The thread that uploads one lane's entries. */
void *spool_send(void *untyped);

#include "sidecar/sink/crew.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    ITEMS_PER_THREAD = 4 /* fewer are not worth a connection and credentials of their own */
};

struct work {
    crew_job *job;
    char *items;
    size_t count, item_bytes;
    atomic_size_t next;
    atomic_bool failed;
    struct error *err;
};

struct worker {
    struct work *work;
    struct sink *sink;
    pthread_t thread;
};

static void *run(void *untyped)
{
    const struct worker *worker = untyped;
    struct work *work = worker->work;
    for (size_t i; !work->failed && (i = work->next++) < work->count;) {
        struct error err = {0};
        if (work->job(worker->sink, work->items + i * work->item_bytes, &err) < 0 &&
            !atomic_exchange(&work->failed, true))
            *work->err = err;
    }
    return NULL;
}

int crew_run(struct crew *crew, crew_job *job, void *items, size_t count, size_t item_bytes,
             struct error *err)
{
    struct work work = {job, items, count, item_bytes, .err = err};
    struct worker workers[CREW_SIZE - 1];
    size_t started = 0;
    /* Whatever threads cannot be had, this one does their share. */
    for (; started < CREW_SIZE - 1 && (started + 1) * ITEMS_PER_THREAD < count; started++) {
        struct error ignored;
        if (!crew->copies[started] && sink_copy(crew->sink, &crew->copies[started], &ignored) < 0)
            break;
        workers[started] = (struct worker){&work, crew->copies[started]};
        if (pthread_create(&workers[started].thread, NULL, run, &workers[started]) != 0)
            break;
    }
    run(&(struct worker){&work, crew->sink});
    while (started)
        pthread_join(workers[--started].thread, NULL);
    return work.failed ? error_status(err) : 0;
}

void crew_done(struct crew *crew)
{
    for (size_t i = 0; i < COUNT_OF(crew->copies); i++)
        sink_free(take_ptr(&crew->copies[i]));
}

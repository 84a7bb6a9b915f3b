/* Many small requests to one store, several at a time. */
#pragma once

#include "sidecar/sink/sink.h"

#define CREW_SIZE 8

/* Starts as {sink}. The copies are made when first needed. */
struct crew {
    struct sink *sink;
    struct sink *copies[CREW_SIZE - 1];
};

void crew_done(struct crew *crew);

typedef int crew_job(struct sink *sink, void *item, struct error *err);

/* Runs `job` on each of `count` items, from several threads. The first failure ends the work. */
must_use int crew_run(struct crew *crew, crew_job *job, void *items, size_t count,
                      size_t item_bytes, struct error *err);

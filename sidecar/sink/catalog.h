/* Finding stored captures. Folders named YYYY/MM/DD are opened newest first and only as needed, so
 * the cost follows the size of the answer, not of the store. What a store holds is untrusted. */
#pragma once

#include "sidecar/sink/sink.h"

struct catalog_query {
    uint64_t since_ns, until_ns; /* a capture's start is in [since, until); 0 for no bound */
    json_t *fields; /* objects of shell patterns, or NULL: for naming_describe's fields, */
    json_t *labels; /* and for labels */
    uint64_t limit; /* keeps the newest; 0 for all */
};

struct catalog_file {
    char *key;
    uint64_t size_bytes;
};

struct catalog_capture {
    uint64_t start_ns;
    json_t *about; /* see naming_describe; NULL if flamecar did not store it there */
    struct catalog_file *files;
    size_t file_count;
};

struct catalog {
    struct catalog_capture *captures;
    size_t count, capacity;
    bool truncated; /* older ones match too */
};

/* Fills a zeroed catalog, oldest first. On failure too, the caller ends with catalog_done. */
must_use int catalog_find(struct sink *sink, const struct catalog_query *query, struct catalog *out,
                          struct error *err);
void catalog_done(struct catalog *catalog);
#define auto_catalog auto_done(catalog_done) struct catalog

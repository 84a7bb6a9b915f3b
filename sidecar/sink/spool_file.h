/* The spool's records and their files. A record is a line of JSON and then the object's bytes.
 * Private to this folder. */
#pragma once

#include "sidecar/sink/sink.h"

struct spool_name {
    uint64_t sink;  /* see sink_identity */
    uint64_t order; /* grows with time */
};

void spool_record_write(const struct sink_object *object, struct buffer *out);

/* Points *out into `record` and into the result, which the caller frees. NULL if it is damaged. */
json_t *spool_record_read(const struct buffer *record, struct sink_object *out);

/* Creates the directory and locks it. Returns its descriptor, or a negative errno. */
must_use int spool_directory_open(const char *path, struct error *err);

/* `key` is "?" if the file is too damaged to say. */
typedef void spool_file_visitor(void *context, struct spool_name name, const char *key,
                                size_t size);

/* Visits each record, and removes those that were half written. Other files are left alone. */
void spool_directory_scan(int dir_fd, spool_file_visitor *visit, void *context);

/* These return 0 or a negative errno. */
must_use int spool_file_save(int dir_fd, struct spool_name name, const struct buffer *record);
must_use int spool_file_load(int dir_fd, struct spool_name name, size_t size,
                             struct buffer *record);
void spool_file_remove(int dir_fd, struct spool_name name);

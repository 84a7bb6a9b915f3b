/* From a finished profile to the objects that each sink stores: which formats, under what name. */
#pragma once

#include "sidecar/format/format.h"
#include "sidecar/sink/spool.h"

struct publish_options {
    struct text_list urls;
    const char *name;     /* a template, or NULL for NAMING_DEFAULT */
    const char *workload; /* or NULL to take it from the pod's name */
    struct text_list labels;
    const char *app_version; /* else it is read from pod_labels, if that exists */
    const char *pod_labels;
    struct sink_options sink;
};

/* Adds the labels, and the application's version, that the profile does not have yet. */
must_use int publish_label(const struct publish_options *options, struct profile *profile,
                           struct error *err);

/* Whether a file's extension is that of a format: the test to give sink_open. */
sink_file_test publish_is_file;

struct publisher;

/* Checks every option, without using the network. `format` is what -o says; if NULL, a URL that
 * names a file gets the format of its extension, else HTML, and a folder gets HTML and JFR.
 * `report` may be NULL. All three are borrowed. With no URLs, the calls below do nothing. */
must_use int publisher_new(const struct publish_options *options, const char *format,
                           const struct report_options *report, struct publisher **ret_publisher,
                           struct error *err);
void publisher_free(struct publisher *publisher);
DEFINE_CLEANUP(struct publisher *, publisher_free)
#define auto_publisher auto_done(publisher_freep) struct publisher

/* Runs sink_check on each sink. What may pass by itself is only a warning. A spool gets
 * credentials afresh, so `serve` can carry on after a failure here. */
must_use int publisher_check(struct publisher *publisher, struct error *err);

/* Uploads now, with a few quick retries, and logs where each object went. Every sink is tried; the
 * last failure is returned and the others are logged. One thread at a time. */
must_use int publisher_send(struct publisher *publisher, const struct profile *profile,
                            struct error *err);

/* Likewise, with `bytes` stored as they are wherever `format` is wanted. */
must_use int publisher_send_bytes(struct publisher *publisher, const struct profile *profile,
                                  const struct format *format, const struct buffer *bytes,
                                  struct error *err);

/* Starts a spool for these sinks. Free it before `options` of publisher_new. */
must_use int publisher_start_spool(const struct publisher *publisher,
                                   const struct spool_options *options, struct spool **ret_spool,
                                   struct error *err);

/* Renders on the calling thread, which may be any, and leaves the uploads to the spool. If
 * `locations` is not NULL, it gains where each object will go. A thread dump, unless NULL, goes
 * beside the capture in every sink that is a folder. */
must_use int publisher_queue(const struct publisher *publisher, struct spool *spool,
                             const struct profile *profile, const struct buffer *dump,
                             struct text_list *locations, struct error *err);

/* A file that we and a JVM exchange through its /tmp, under a name that no one can guess. The
 * folder is untrusted, and stays within reach after the JVM has exited. */
#pragma once

#include "sidecar/target/target.h"

struct scratch {
    struct target *target; /* borrowed */
    int folder_fd;
    char path[64]; /* as the JVM sees it */
};

/* Picks the name, and creates nothing. `scratch` starts zeroed. */
must_use int scratch_init(struct scratch *scratch, struct target *target, const char *extension,
                          struct error *err);
/* Removes the file, if there is one. */
void scratch_done(struct scratch *scratch);
#define auto_scratch auto_done(scratch_done) struct scratch

must_use int scratch_write(const struct scratch *scratch, const char *text, struct error *err);

/* Opens it for reading if it is a regular file of the JVM's user: an fd, or a negative errno. */
int scratch_open(const struct scratch *scratch);

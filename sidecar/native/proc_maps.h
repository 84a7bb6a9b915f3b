/* Reads the executable mappings of files from /proc/PID/maps. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "sidecar/base/buffer.h"

#define PROC_MAPS_VDSO "[vdso]"
#define PROC_MAPS_MAX 4096 /* any more are left out */

struct proc_mapping {
    uint64_t start, end, offset;
    uint64_t header; /* where the start of the same file is mapped, or 0 */
    dev_t device;
    ino_t inode;
    bool writable, deleted;
    char *path;
};

struct proc_maps {
    struct proc_mapping *items; /* sorted, and never overlapping */
    size_t count, capacity;
};

void proc_maps_done(struct proc_maps *maps);

/* Fills empty `maps` from the start of the file. -ESRCH if the process is dead. */
must_use int proc_maps_read(FILE *file, struct proc_maps *maps);

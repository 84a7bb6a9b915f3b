/* A container's CPU and memory accounts, from cgroup v1 or v2. */
#pragma once

#include "sidecar/target/target.h"

enum cgroup_file {
    CGROUP_CPU_USAGE,
    CGROUP_CPU_STAT,
    CGROUP_CPU_QUOTA,
    CGROUP_CPU_PERIOD,
    CGROUP_MEMORY_USAGE,
    CGROUP_MEMORY_LIMIT,
    CGROUP_MEMORY_STAT,
    CGROUP_MEMORY_EVENTS,
    CGROUP_FILES,
};

struct cgroup {
    int fds[CGROUP_FILES];
    bool v2[CGROUP_FILES];
    struct target_usage usage;
};

void cgroup_init(struct cgroup *cgroup);
void cgroup_done(struct cgroup *cgroup);

/* Opens whichever files are not yet open and can be found. `membership` is a process's
 * /proc/PID/cgroup; `mountinfo`, which is cut up, lists the mounts under root_fd. */
void cgroup_open(struct cgroup *cgroup, const char *membership, int root_fd, char *mountinfo);

/* Opens a live process's files: through its own mounts, or failing that through ours. */
void cgroup_open_process(struct cgroup *cgroup, int proc_fd, int root_fd);

const struct target_usage *cgroup_read(struct cgroup *cgroup);

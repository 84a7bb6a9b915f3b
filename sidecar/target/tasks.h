/* A process's threads, as the kernel's scheduler sees them. Reading disturbs none of them.
 * `tasks_fd` is /proc/PID/task. Functions fail for a thread that has gone. */
#pragma once

#include <sys/types.h>

#include "sidecar/base/buffer.h"

struct task_list {
    pid_t *tids; /* in our pid namespace, ascending */
    size_t count, capacity;
};

/* Replaces the list. */
must_use bool tasks_list(int tasks_fd, struct task_list *list);
void task_list_done(struct task_list *list);

/* Without listing them. 0 if the process has gone. */
uint64_t tasks_count(int tasks_fd);

/* Since the thread started. A wait is counted when it ends. */
struct task_times {
    uint64_t run_ns, queue_ns;
};

must_use bool task_read_times(int tasks_fd, pid_t tid, struct task_times *ret_times);

struct task_status {
    char name[64]; /* the first 15 bytes, with \n and \\ escaped */
    char state;    /* R, S, D... */
    pid_t own_tid; /* in its own pid namespace */
};

must_use bool task_read_status(int tasks_fd, pid_t tid, struct task_status *ret_status);

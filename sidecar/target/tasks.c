#include "sidecar/target/tasks.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "sidecar/base/file.h"
#include "sidecar/target/process.h"

enum {
    MAX_STATUS_BYTES = 1 << 20, /* it lists every group */
};

static int by_tid(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

bool tasks_list(int tasks_fd, struct task_list *list)
{
    list->count = 0;
    if (lseek(tasks_fd, 0, SEEK_SET) < 0)
        return false;
    _Alignas(struct dirent64) char entries[16384];
    for (ssize_t size; (size = getdents64(tasks_fd, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            at += entry->d_reclen;
            if (*entry->d_name == '.')
                continue;
            if (!array_reserve(list->tids, list->capacity, list->count + 1))
                return false;
            list->tids[list->count++] = (pid_t)strtol(entry->d_name, NULL, 10);
        }
    }
    if (list->count)
        qsort(list->tids, list->count, sizeof *list->tids, by_tid);
    return list->count;
}

void task_list_done(struct task_list *list)
{
    free(list->tids);
    *list = (struct task_list){0};
}

uint64_t tasks_count(int tasks_fd)
{
    struct stat about;
    return fstat(tasks_fd, &about) < 0 || about.st_nlink < 2 ? 0 : about.st_nlink - 2;
}

static int open_task_file(int tasks_fd, pid_t tid, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "%d/%s", tid, name);
    return openat(tasks_fd, path, O_RDONLY | O_CLOEXEC);
}

bool task_read_times(int tasks_fd, pid_t tid, struct task_times *ret_times)
{
    auto_close int fd = open_task_file(tasks_fd, tid, "schedstat");
    char text[80] = "", *rest;
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        return false;
    ret_times->run_ns = strtoull(text, &rest, 10);
    ret_times->queue_ns = strtoull(rest, NULL, 10);
    return true;
}

bool task_read_status(int tasks_fd, pid_t tid, struct task_status *ret_status)
{
    auto_close int fd = open_task_file(tasks_fd, tid, "status");
    auto_buffer file = {0};
    if (fd < 0 || file_read_fd(fd, MAX_STATUS_BYTES, &file) < 0)
        return false;
    const char *text = buffer_text(&file), *name = strchr(text, '\t');
    const char *state = process_field(text, "State:"), *tids = process_field(text, "NSpid:");
    if (!name || !state)
        return false;
    *ret_status = (struct task_status){.state = *state, .own_tid = tid};
    snprintf(ret_status->name, sizeof ret_status->name, "%.*s", (int)strcspn(name + 1, "\n"),
             name + 1);
    for (char *end; tids && *tids && *tids != '\n'; tids = end > tids ? end : NULL)
        ret_status->own_tid = (pid_t)strtol(tids, &end, 10);
    return true;
}

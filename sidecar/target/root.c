#include "sidecar/target/root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sidecar/base/cleanup.h"

enum {
    MAX_ATTEMPTS = 16
};

int root_locate(int root_fd, const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_PATH | O_CLOEXEC),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    /* EAGAIN: a rename or mount, anywhere on the machine, raced with a ".." in the path. */
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
        if (fd >= 0)
            return fd;
        if (errno != EAGAIN)
            break;
    }
    return -errno;
}

int root_open_regular(int root_fd, const char *path, int flags)
{
    auto_close int located = root_locate(root_fd, path, flags);
    struct stat about;
    if (located < 0 || fstat(located, &about) < 0)
        return -errno;
    if (!S_ISREG(about.st_mode)) {
        errno = EINVAL;
        return -EINVAL;
    }
    /* O_NONBLOCK: the owner could hold a lease on the file. */
    char name[ROOT_FD_PATH_BYTES];
    int fd = open(root_fd_path(located, name), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

const char *root_fd_path(int fd, char out[static ROOT_FD_PATH_BYTES])
{
    snprintf(out, ROOT_FD_PATH_BYTES, "/proc/self/fd/%d", fd);
    return out;
}

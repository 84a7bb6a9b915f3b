#include "sidecar/target/scratch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "sidecar/base/file.h"
#include "sidecar/base/log.h"
#include "sidecar/target/internal.h"
#include "sidecar/target/root.h"

int scratch_init(struct scratch *scratch, struct target *target, const char *extension,
                 struct error *err)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return error_system(err, NULL, "get random bytes");
    WITH_IDS(&target->process.ids);
    int folder_fd = root_locate(target->root_fd, "/tmp", O_DIRECTORY);
    if (folder_fd < 0)
        return error_system(err, "mount an emptyDir there", "open /tmp of JVM %d", target->pid);
    *scratch = (struct scratch){target, folder_fd};
    snprintf(scratch->path, sizeof scratch->path, "/tmp/.flamecar-%016" PRIx64 ".%s", random,
             extension);
    return 0;
}

void scratch_done(struct scratch *scratch)
{
    if (!scratch->target)
        return;
    WITH_IDS(&scratch->target->process.ids);
    if (unlinkat(scratch->folder_fd, basename(scratch->path), 0) < 0 && errno != ENOENT)
        log_warning("cannot remove %s from the JVM's container: %s", scratch->path,
                    strerror(errno));
    closep(&scratch->folder_fd);
    scratch->target = NULL;
}

int scratch_write(const struct scratch *scratch, const char *text, struct error *err)
{
    WITH_IDS(&scratch->target->process.ids);
    auto_close int fd = openat(scratch->folder_fd, basename(scratch->path),
                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* Where we cannot take the JVM's ids, it reads this as another user. */
    if (fd < 0 || file_write_fd(fd, text, strlen(text)) < 0 || fchmod(fd, 0644) < 0)
        return error_system(err, "make room in its /tmp, or mount an emptyDir there",
                            "write %s for JVM %d", scratch->path, scratch->target->pid);
    return 0;
}

int scratch_open(const struct scratch *scratch)
{
    WITH_IDS(&scratch->target->process.ids);
    auto_close int fd = root_open_regular(scratch->folder_fd, basename(scratch->path), O_NOFOLLOW);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) < 0)
        return -errno;
    return about.st_uid == scratch->target->process.ids.uid ? take_fd(&fd) : -EPERM;
}

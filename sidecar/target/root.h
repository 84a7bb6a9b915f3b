/* Paths inside another process's root, which may hold symlinks, FIFOs and devices meant to trap us.
 * Functions return an fd or a negative errno, and leave errno set to match. */
#pragma once

/* An O_PATH fd. Symlinks resolve as they would for that process, and never leave its root. */
int root_locate(int root_fd, const char *path, int flags);

/* Opens a regular file for reading. Anything else is -EINVAL, and is never opened. */
int root_open_regular(int root_fd, const char *path, int flags);

/* A name for what one of our fds refers to, for calls that take only paths. Returns `out`. */
#define ROOT_FD_PATH_BYTES 32
const char *root_fd_path(int fd, char out[static ROOT_FD_PATH_BYTES]);

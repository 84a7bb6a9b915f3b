/* The control socket, through which commands reach a running service.
 *
 * Each service has a unix socket in one folder. That folder is the barrier against an application
 * with our uid, which shares loopback and abstract sockets with us. Both ends also check that the
 * other is this user or root, and in this pid namespace, since requests name JVMs by pid. */
#pragma once

#include "sidecar/base/text.h"
#include "sidecar/service/service.h"

/* Appends the socket's path, for the caller to unlink. */
must_use int control_listen(const char *directory, struct buffer *path, int *ret_fd,
                            struct error *err);

/* Answers a waiting connection, if there is one, on a thread of its own. */
void control_accept(int listen_fd, struct service *service);

/* How many connections are being answered. */
unsigned control_connections(void);

/* Adds the paths of the folder's sockets. */
must_use int control_list(const char *directory, struct text_list *paths, struct error *err);

/* -ECONNREFUSED, and the socket is removed, if its service has gone. */
must_use int control_connect(const char *path, int *ret_fd, struct error *err);

/* service_execute, at the other end of a connection. */
must_use int control_call(int fd, const struct request *request, struct reply *reply,
                          struct error *err);

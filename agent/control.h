/* The thread that serves one sidecar, from its hello until its socket closes. */
#pragma once

#include <stdbool.h>

#include "agent/wire.h"

/* Whether a sidecar owns this agent, and if so who. Waits briefly for one that is leaving. */
bool control_is_owned(char owner[static WIRE_TEXT_BYTES]);

/* Starts the thread, which takes the socket. Returns 0 or an errno. */
int control_start(int socket);

void control_send(int socket, enum wire_message_type type, enum wire_status status,
                  const char *text);

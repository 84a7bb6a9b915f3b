/* Virtual threads: after a resume, older frames stay in the heap until they are needed. */
#pragma once

#include "agent/walk.h"

/* Emits all of them, from the return barrier on, or none; and ends the walk. */
enum wire_end frozen_follow(struct walk *w);

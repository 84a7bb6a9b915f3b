/* Our signal handlers: the guard in front of the JVM's own, and the one that takes samples.
 * Once installed they stay, since others may have chained to them and a timer's signal may still
 * be pending. */
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef void signal_handler(int signal, siginfo_t *info, void *context);

/* Makes peek and poke safe. Call it before any other use of them, and again before each session.
 * False if the JVM has no handler to stand in front of. */
bool signals_guard(void);

/* Returns the real-time signal that leads to sample_on_timer, taking a free one if need be; 0 if
 * none is free. */
int signals_claim(void);

/* In guard_sigsafe.c. */
extern signal_handler *guard_next_segv, *guard_next_bus;
void guard_on_fault(int signal, siginfo_t *info, void *context);

/* In sample_sigsafe.c. The signal's value is the thread's slot. */
void sample_on_timer(int signal, siginfo_t *info, void *context);

/* The argument of rt_sigaction, for the signals that glibc keeps to itself and its sigaction refuses. */
#pragma once

#include <signal.h>
#include <stdint.h>

typedef void kernel_handler(int number, siginfo_t *info, void *context);

struct kernel_action {
    kernel_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* glibc's sigaction, by the name that no sanitizer wraps: one would hold a signal back until the program next calls it.
 */
extern __typeof__(sigaction) __sigaction;

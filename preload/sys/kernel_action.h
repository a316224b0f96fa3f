/* The argument of rt_sigaction, for the signals that glibc keeps to itself and its sigaction refuses. */
#pragma once

#include <signal.h>
#include <stdint.h>

struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* For `syscall`. */
#pragma once

#include <signal.h>

/* sigaltstack */
int signal_set_stack(const stack_t *wanted, stack_t *old);

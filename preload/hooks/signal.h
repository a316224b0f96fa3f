/* For `syscall`. */
#pragma once

#include "preload/sys/kernel_action.h"

#include <stdbool.h>

/* sigaltstack */
int signal_set_stack(const stack_t *wanted, stack_t *old);

/* After an rt_sigaction that succeeded. */
void signal_note_action(int number, bool is_set, struct kernel_action *old);

/* Go's runtime ends a process by an inline system call, which runs no handler and passes no wrapper. In a program that
 * uses cgo, and so libc, that one instruction is replaced by a jump to the library. For x86-64. */
#pragma once

/* Call it from the constructor, before Go has started. Where the code cannot be found or written, nothing changes. */
void go_exit_redirect(void);

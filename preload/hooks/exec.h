#pragma once

/* Serves syscall(SYS_execve), on which a program may have built its own execve. */
int exec_by_syscall(long path, long arguments, long environment);

/* Programs that would notice being stopped by a scan or an attach. Each prints "ready", checks every result until its
 * input ends, and then prints "done". */
#pragma once

#include "tests/programs/sleepers.h"

enum { BYTES = 1 << 20, PIPE_BYTES = 1 << 16 };

static volatile int is_over;
static char pattern[BYTES];
static int sleeper;

static inline void await_end(void) {
    char letter;
    puts("ready");
    while (read(STDIN_FILENO, &letter, 1) > 0)
        continue;
    is_over = 1;
}

static inline void run_until_end(void *(*function)(void *), size_t count) {
    pthread_t threads[16];
    for (size_t i = 0; i < count; i++)
        threads[i] = start(function, (void *)i);
    await_end();
    while (count)
        join(threads[--count]);
    puts("done");
}

/* As Go, liburing and libaio make them. The compiler relies on the argument registers being kept. */
static inline long inline_call(long number, long a, long b, long c, long d) {
    register long fourth __asm__("r10") = d;
    long result = number, first = a, second = b, third = c;
    __asm__ volatile("syscall"
                     : "+a"(result), "+D"(first), "+S"(second), "+d"(third), "+r"(fourth)
                     :
                     : "rcx", "r11", "memory");
    CHECK(first == a && second == b && third == c && fourth == d);
    return result;
}

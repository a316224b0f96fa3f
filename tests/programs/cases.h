/* What the test programs share. Each program is a table of cases, and its first argument picks one. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function whole and under its own name, so that tests can find it in a stack. */
#ifdef __clang__
#define FRAME static __attribute__((noinline))
#else
#define FRAME static __attribute__((noipa))
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define CASE(function)                                                                                                 \
    { #function, function }
#define MAIN(...)                                                                                                      \
    int main(int argc, char **argv) {                                                                                  \
        static const struct test_case cases[] = {__VA_ARGS__};                                                         \
        return run_case(cases, COUNT(cases), argc, argv);                                                              \
    }

struct test_case {
    const char *name;
    void (*run)(void);
};

/* The whole command line: the program, the case, then the case's own arguments. */
static char **arguments;

static inline void check(int holds, const char *text, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: not true: %s (errno %d)\n", file, line, text, errno);
        _exit(99);
    }
}

static inline int run_case(const struct test_case *cases, size_t count, int argc, char **argv) {
    /* Unbuffered, so that printing allocates nothing and a fork repeats nothing. */
    setvbuf(stdout, NULL, _IONBF, 0);
    arguments = argv;
    for (size_t i = 0; i < count && argc > 1; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s CASE, where CASE is one of:\n", argv[0]);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "  %s\n", cases[i].name);
    return 2;
}

static inline long number_argument(int index) {
    CHECK(arguments[index + 2] != NULL);
    return strtol(arguments[index + 2], NULL, 10);
}

/* Hides a value from the optimiser. */
static inline void *keep(void *pointer) {
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

static inline size_t opaque(size_t value) {
    __asm__ volatile("" : "+r"(value));
    return value;
}

static inline int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline struct timespec to_timespec(int64_t ns) {
    struct timespec time = {ns / 1000000000, ns % 1000000000};
    return time;
}

static inline struct timespec deadline(clockid_t clock, int64_t ms) {
    return to_timespec(clock_ns(clock) + ms * 1000000);
}

/* Reading the CPU clock lets the kernel preempt the thread between two ticks. Done often on a busy machine, that can
 * keep every tick, and so every CPU sample, away from the thread. */
static inline void burn_ms(int64_t ms) {
    int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;
    for (int64_t left; (left = end - clock_ns(CLOCK_THREAD_CPUTIME_ID)) > 0;) {
        for (int64_t until = clock_ns(CLOCK_MONOTONIC) + left; clock_ns(CLOCK_MONOTONIC) < until;) {
            for (int i = 0; i < 20000; i++)
                __asm__ volatile("");
        }
    }
}

static inline pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void *join(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline void name_thread(const char *name) {
    CHECK(pthread_setname_np(pthread_self(), name) == 0);
}

static inline void run_threads(int count, void *(*function)(void *)) {
    pthread_t threads[16];
    CHECK(count <= (int)COUNT(threads));
    for (int i = 0; i < count; i++)
        threads[i] = start(function, NULL);
    for (int i = 0; i < count; i++)
        join(threads[i]);
}

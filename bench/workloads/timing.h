/* What the small workloads share. Each prints when its loop began and ended, and how many operations it did. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef __clang__
#define FRAME static __attribute__((noinline))
#else
#define FRAME static __attribute__((noipa))
#endif

enum { MAX_THREADS = 64 };

static inline long number(const char *text) {
    return strtol(text, NULL, 10);
}

/* Runs `worker` on `count` threads, each given its index. With 0 it runs here, and the process keeps one thread. */
static inline void time_threads(long count, void *(*worker)(void *), long operations) {
    pthread_t threads[MAX_THREADS];
    struct timespec start, end;
    clock_gettime(CLOCK_REALTIME, &start);
    if (count == 0)
        worker(NULL);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, worker, (void *)i);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    clock_gettime(CLOCK_REALTIME, &end);
    printf("timed %ld.%09ld %ld.%09ld %ld\n", start.tv_sec, start.tv_nsec, end.tv_sec, end.tv_nsec, operations);
}

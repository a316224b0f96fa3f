// What the C and C++ programs share: stand-ins for work, a bounded queue, and threads that wait but are not to blame.
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa))
#endif
#define SHARED static __attribute__((unused))

SHARED void check(bool ok) {
    if (!ok) {
        perror("corpus");
        exit(1);
    }
}

SHARED double clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// These two are macros so that the time is spent in the function that a label names, and not in a helper.
#define COMPUTE_MS(ms)                                                                                                 \
    do {                                                                                                               \
        volatile unsigned hash_ = 1;                                                                                   \
        double end_ = clock_ms(CLOCK_THREAD_CPUTIME_ID) + (ms);                                                        \
        while (clock_ms(CLOCK_THREAD_CPUTIME_ID) < end_)                                                               \
            for (unsigned step_ = 0; step_ < 8000; step_++)                                                            \
                hash_ = hash_ * 31 + step_;                                                                            \
    } while (0)

#define SLEEP_MS(ms)                                                                                                   \
    do {                                                                                                               \
        long ns_ = (long)((ms)*1e6);                                                                                   \
        struct timespec left_ = {ns_ / 1000000000, ns_ % 1000000000};                                                  \
        while (nanosleep(&left_, &left_) && errno == EINTR) {                                                          \
        }                                                                                                              \
    } while (0)

static double started_ms;

__attribute__((constructor)) static void note_start(void) {
    started_ms = clock_ms(CLOCK_MONOTONIC);
}

SHARED double elapsed_ms(void) {
    return clock_ms(CLOCK_MONOTONIC) - started_ms;
}

SHARED bool running(void) {
    return elapsed_ms() < 1400;
}

SHARED pthread_t spawn(const char *name, void *(*body)(void *), void *argument) {
    pthread_t thread;
    check(pthread_create(&thread, NULL, body, argument) == 0);
    pthread_setname_np(thread, name);
    return thread;
}

// Runs up to 64 threads to their end. Each gets its index.
SHARED void run_team(const char *name, long count, void *(*body)(void *)) {
    pthread_t team[64];
    for (long i = 0; i < count; i++)
        team[i] = spawn(name, body, (void *)i);
    for (long i = 0; i < count; i++)
        pthread_join(team[i], NULL);
}

enum { QUEUE_SLOTS = 8, END = -1 };

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t not_empty, not_full;
    long items[QUEUE_SLOTS];
    unsigned head, tail;
};

#define QUEUE_INIT                                                                                                     \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, {0}, 0, 0 }

SHARED NOINLINE void queue_push(struct queue *queue, long item) {
    pthread_mutex_lock(&queue->lock);
    while (queue->tail - queue->head == QUEUE_SLOTS)
        pthread_cond_wait(&queue->not_full, &queue->lock);
    queue->items[queue->tail++ % QUEUE_SLOTS] = item;
    pthread_cond_signal(&queue->not_empty);
    pthread_mutex_unlock(&queue->lock);
}

SHARED NOINLINE long queue_pop(struct queue *queue) {
    pthread_mutex_lock(&queue->lock);
    while (queue->tail == queue->head)
        pthread_cond_wait(&queue->not_empty, &queue->lock);
    long item = queue->items[queue->head++ % QUEUE_SLOTS];
    pthread_cond_signal(&queue->not_full);
    pthread_mutex_unlock(&queue->lock);
    return item;
}

SHARED void *pool_worker(void *jobs) {
    while (queue_pop((struct queue *)jobs) != END)
        COMPUTE_MS(0.1);
    return NULL;
}

SHARED void start_idle_pool(int count) {
    static struct queue jobs = QUEUE_INIT;
    for (int i = 0; i < count; i++)
        pthread_detach(spawn("pool", pool_worker, &jobs));
}

SHARED void *timer_loop(void *period_ms) {
    for (;;) {
        SLEEP_MS((double)(long)period_ms);
        COMPUTE_MS(0.02);
    }
    return NULL;
}

SHARED void start_timer(long period_ms) {
    pthread_detach(spawn("timer", timer_loop, (void *)period_ms));
}

// With no name given, the kernel picks an abstract one, so parallel runs cannot collide.
SHARED int open_listener(void) {
    struct sockaddr address = {AF_UNIX, {0}};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    check(listener >= 0 && bind(listener, &address, sizeof address.sa_family) == 0 && listen(listener, 8) == 0);
    return listener;
}

SHARED void *admin_loop(void *listener) {
    for (;;) {
        int client = accept((int)(long)listener, NULL, NULL);
        if (client >= 0)
            close(client);
    }
    return NULL;
}

SHARED void start_listener(void) {
    pthread_detach(spawn("admin", admin_loop, (void *)(long)open_listener()));
}

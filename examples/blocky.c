/* A server that is slow for a reason no CPU profile shows: one thread sleeps while it holds the lock that all need.
 * usage: blocky [SECONDS]; without SECONDS it runs until it is stopped. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { REQUEST_STEPS = 20000, FLUSH_EVERY = 4, FLUSH_US = 10000 };

static pthread_mutex_t q_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long served; /* guarded by q_lock */
static atomic_bool stopping;

static __attribute__((noinline)) void compute(int steps) {
    static _Thread_local volatile unsigned state;
    for (int i = 0; i < steps; i++)
        state = state * 31 + 7;
}

static void *request_processor(void *unused) {
    pthread_setname_np(pthread_self(), "request");
    while (!stopping) {
        compute(REQUEST_STEPS);
        pthread_mutex_lock(&q_lock);
        compute(REQUEST_STEPS / 4);
        served++;
        pthread_mutex_unlock(&q_lock);
    }
    return unused;
}

static void flush_work(void) {
    usleep(FLUSH_US);
}

static void *backend_handler(void *unused) {
    pthread_setname_np(pthread_self(), "backend");
    for (unsigned round = 1; !stopping; round++) {
        compute(REQUEST_STEPS * 4);
        pthread_mutex_lock(&q_lock);
        if (round % FLUSH_EVERY == 0)
            flush_work();
        pthread_mutex_unlock(&q_lock);
    }
    return unused;
}

int main(int argc, char **argv) {
    char *rest = "";
    double seconds = argc > 1 ? strtod(argv[1], &rest) : 0;
    if (argc > 2 || (argc == 2 && (*rest || !(seconds > 0 && seconds < 1e9)))) {
        fprintf(stderr, "usage: blocky [SECONDS]\n");
        return 2;
    }

    void *(*const roles[])(void *) = {request_processor, request_processor, backend_handler};
    enum { THREADS = sizeof roles / sizeof *roles };
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, roles[i], NULL) != 0) {
            fprintf(stderr, "blocky: cannot start a thread\n");
            return 1;
        }
    }
    if (seconds > 0) {
        time_t whole = (time_t)seconds;
        nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
        stopping = true;
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("served %lu requests\n", served);
    return 0;
}

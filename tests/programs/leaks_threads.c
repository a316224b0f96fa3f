/* Threads that are still running at exit. Each case loses one block of 700 bytes, and nothing else. */
#include "hidden.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>

static sem_t ready;
static __thread void *volatile thread_local_block;

/* A stale or one-past-the-end pointer would hide the block. So its size is one that nothing else has, and it lies
 * between two others rather than at the start of a mapping. */
FRAME void *lose(void *unused) {
    static void *volatile neighbours[2];
    neighbours[0] = blank(700);
    keep(blank(700));
    neighbours[1] = blank(700);
    keep(neighbours[0]);
    return unused;
}

/* In a thread of its own, so that no copy of the pointer stays on a stack that is read. */
static void lose_one(void) {
    join(start(lose, NULL));
}

FRAME void *lose_first(void *unused) {
    lose(unused);
    sem_post(&ready);
    return unused;
}

/* The block is lost first, or it would lie where the others' stale pointers do. Its thread is joined last, or one of
 * them would get its stack. */
static void start_all(void *(*function)(void *), long count) {
    CHECK(sem_init(&ready, 0, 0) == 0);
    pthread_t loser = start(lose_first, NULL);
    CHECK(sem_wait(&ready) == 0);
    for (long i = 0; i < count; i++)
        start(function, (void *)i);
    for (long i = 0; i < count; i++)
        CHECK(sem_wait(&ready) == 0);
    join(loser);
}

enum { WAYS_TO_SLEEP = 7 };

static void sleep_in(long way) {
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    int ends[2];
    CHECK(pipe(ends) == 0);
    struct epoll_event event;
    int epoll = epoll_create1(0);
    sem_t never;
    CHECK(sem_init(&never, 0, 0) == 0);
    struct timespec later = deadline(CLOCK_REALTIME, 1000000);
    sem_post(&ready);
    long result = way == 0   ? pause()
                  : way == 1 ? poll(NULL, 0, 1000000)
                  : way == 2 ? nanosleep(&(struct timespec){1000, 0}, NULL)
                  : way == 3 ? epoll_wait(epoll, &event, 1, -1)
                  : way == 4 ? sigwaitinfo(&all, NULL)
                  : way == 5 ? sem_timedwait(&never, &later)
                             : read(ends[0], &event, 1);
    dprintf(STDERR_FILENO, "way %ld returned %ld\n", way, result);
}

FRAME void *sleeper(void *way) {
    void *volatile on_stack = blank(100);
    void *in_register = blank(200);
    thread_local_block = blank(300);
    wipe_stack();
    sleep_in((long)way % WAYS_TO_SLEEP);
    free(in_register);
    free(on_stack);
    return NULL;
}

FRAME void asleep(void) {
    start_all(sleeper, WAYS_TO_SLEEP);
}

FRAME void many(void) {
    start_all(sleeper, 200);
}

static ssize_t write_slowly(void *unused, const char *bytes, size_t size) {
    (void)unused;
    usleep(1500000);
    return write(STDOUT_FILENO, bytes, size);
}

/* exit flushes after the scan, and gives the sleepers time to tell if they were woken. */
FRAME void slow_flush(void) {
    start_all(sleeper, WAYS_TO_SLEEP);
    usleep(200000);
    fputs("flushed\n", fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly}));
}

static int log_pipe[2];

FRAME void *drain(void *unused) {
    char bytes[4096];
    sem_post(&ready);
    while (poll(&(struct pollfd){log_pipe[0], POLLIN, 0}, 1, -1) < 0 || read(log_pipe[0], bytes, sizeof(bytes)) > 0)
        continue;
    return unused;
}

/* The last flush cannot end without the other thread. */
FRAME void flush_needs_thread(void) {
    static char buffer[1 << 20];
    CHECK(pipe(log_pipe) == 0);
    start_all(drain, 1);
    FILE *log = fdopen(log_pipe[1], "w");
    CHECK(setvbuf(log, buffer, _IOFBF, sizeof(buffer)) == 0);
    fprintf(log, "%500000d", 1);
}

FRAME void *spinner(void *unused) {
    void *in_register = blank(200);
    wipe_stack();
    sem_post(&ready);
    while (opaque(1))
        in_register = keep(in_register);
    return unused;
}

FRAME void spinning(void) {
    start_all(spinner, 3);
}

/* The table is the only way to its blocks, and is nearly always being moved. */
FRAME void *mover(void *index) {
    enum { ITEMS = 50 };
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    void **table = blank(ITEMS * sizeof(*table));
    for (size_t i = 0; i < ITEMS; i++)
        table[i] = blank(40);
    sem_post(&ready);
    for (size_t round = 0; opaque(1); round++) {
        table = realloc(table, ITEMS * sizeof(*table) + (round % 7 << (long)index * 3));
        CHECK(table != NULL);
        void *first = table[0];
        memmove(table, table + 1, (ITEMS - 1) * sizeof(*table));
        table[ITEMS - 1] = blank(40);
        if ((long)index % 2)
            pthread_mutex_lock(&mutex);
        free(first);
        if ((long)index % 2)
            pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

FRAME void moving(void) {
    start_all(mover, 8);
}

FRAME void *consume(void *block) {
    free(block);
    return NULL;
}

FRAME void *spawner(void *unused) {
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    sem_post(&ready);
    for (pthread_t thread; opaque(1);) {
        void *block = blank(500);
        if (pthread_create(&thread, &detached, consume, block) != 0)
            free(block);
    }
    return unused;
}

FRAME void spawning(void) {
    start_all(spawner, 2);
}

/* As it runs destructors, glibc changes the count of each loaded library's users with no lock, and dlclose then fails
 * about once in a thousand runs. So the loaders rest while it makes that list, and go on for the scan. */
static int loaders_rest, loaders_busy;

static void rest_loaders(void) {
    __atomic_store_n(&loaders_rest, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&loaders_busy, __ATOMIC_SEQ_CST))
        sched_yield();
}

__attribute__((destructor)) static void resume_loaders(void) {
    if (!__atomic_exchange_n(&loaders_rest, 0, __ATOMIC_SEQ_CST))
        return;
    while (!__atomic_load_n(&loaders_busy, __ATOMIC_SEQ_CST))
        sched_yield();
}

FRAME void *loader(void *unused) {
    sem_post(&ready);
    while (opaque(1)) {
        while (__atomic_load_n(&loaders_rest, __ATOMIC_SEQ_CST))
            sched_yield();
        __atomic_add_fetch(&loaders_busy, 1, __ATOMIC_SEQ_CST);
        if (!__atomic_load_n(&loaders_rest, __ATOMIC_SEQ_CST)) {
            void *library = dlopen("libanl.so.1", RTLD_NOW);
            CHECK(library && dlclose(library) == 0);
        }
        __atomic_sub_fetch(&loaders_busy, 1, __ATOMIC_SEQ_CST);
    }
    return unused;
}

FRAME void loading(void) {
    CHECK(atexit(rest_loaders) == 0);
    start_all(loader, 2);
}

FRAME void *exiter(void *first) {
    void *volatile on_stack = blank(100);
    if (first)
        join(*(pthread_t *)first);
    lose_one();
    exit(on_stack == NULL);
}

FRAME void small_stack_exits(void) {
    void *volatile on_stack = blank(100);
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    CHECK(pthread_attr_setstacksize(&small, (size_t)PTHREAD_STACK_MIN + 8192) == 0);
    CHECK(pthread_create(&thread, &small, exiter, NULL) == 0);
    join(thread);
    free(on_stack);
}

FRAME void first_thread_gone(void) {
    static pthread_t first;
    first = pthread_self();
    CHECK(putenv(strdup("LANG=C")) == 0);
    start(exiter, &first);
    pthread_exit(NULL);
}

static pthread_barrier_t together;

FRAME void *racer(void *unused) {
    (void)unused;
    void *volatile on_stack = blank(100);
    sem_post(&ready);
    pthread_barrier_wait(&together);
    _exit(on_stack == NULL);
}

FRAME void all_exit(void) {
    CHECK(pthread_barrier_init(&together, NULL, 5) == 0);
    start_all(racer, 4);
    racer(NULL);
}

static void on_timer(union sigval unused) {
    (void)unused;
    sem_post(&ready);
}

/* glibc starts these threads itself, with every other signal blocked. */
FRAME void timer_thread(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    CHECK(sem_init(&ready, 0, 0) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 200000}, {0, 200000}}, NULL) == 0);
    CHECK(sem_wait(&ready) == 0);
    lose_one();
}

FRAME void *deaf(void *unused) {
    uint64_t all = UINT64_MAX;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof(all)) == 0);
    sem_post(&ready);
    pause();
    return unused;
}

FRAME void unstoppable(void) {
    start_all(deaf, 1);
}

MAIN(CASE(asleep), CASE(many), CASE(slow_flush), CASE(flush_needs_thread), CASE(spinning), CASE(moving), CASE(spawning),
     CASE(loading), CASE(small_stack_exits), CASE(first_thread_gone), CASE(all_exit), CASE(timer_thread),
     CASE(unstoppable))

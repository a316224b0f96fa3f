/* Things that happen at known times, and time that no wrapper sees. */
#define PROF_ENABLE
#include "include/prof.h"

#include "sleepers.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum { MS = 1000, MIB = 1 << 20 };

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static _Atomic int done;

static void say_time(const char *what) {
    printf("%s %lld\n", what, (long long)clock_ns(CLOCK_MONOTONIC));
}

FRAME void update_stats(void) {
    pthread_mutex_lock(&table);
    usleep(2 * MS);
    pthread_mutex_unlock(&table);
    usleep(MS / 2);
}

static int server_tid;

FRAME void rotate_log(void) {
    pthread_mutex_lock(&table);
    await_sleep(&server_tid);
    say_time("spike");
    usleep(600 * MS);
    pthread_mutex_unlock(&table);
}

FRAME void rebuild_index(void) {
    pthread_mutex_lock(&table);
    await_sleep(&server_tid);
    say_time("spike");
    burn_ms(600);
    pthread_mutex_unlock(&table);
}

FRAME void *serve(void *unused) {
    name_thread("server");
    while (!done) {
        announce(&server_tid);
        pthread_mutex_lock(&table);
        server_tid = 0;
        pthread_mutex_unlock(&table);
        usleep(MS / 5);
    }
    return unused;
}

/* Far more waits follow the spike than are kept. */
FRAME void spike(void) {
    pthread_t server = start(serve, NULL);
    for (int i = 0; i < 500; i++) {
        update_stats();
        if (i == 100)
            (number_argument(0) ? rebuild_index : rotate_log)();
    }
    done = 1;
    join(server);
}

FRAME void *queue_up(void *unused) {
    pthread_mutex_lock(&table);
    pthread_mutex_unlock(&table);
    return unused;
}

FRAME void *poll_slowly(void *unused) {
    while (!done)
        usleep(5 * MS);
    return unused;
}

FRAME void nap_often(void) {
    for (int i = 0; i < 3000; i++)
        usleep(100);
}

/* After a quiet second, eight threads wait for one hold: busy, or of more waits than the log of holds has room for. */
FRAME void convoy(void) {
    pthread_t threads[9] = {start(poll_slowly, NULL)};
    usleep(1000 * MS);
    say_time("convoy");
    pthread_mutex_lock(&table);
    for (size_t i = 1; i < COUNT(threads); i++)
        threads[i] = start(queue_up, NULL);
    if (number_argument(0))
        burn_ms(300);
    else
        nap_often();
    pthread_mutex_unlock(&table);
    done = 1;
    for (size_t i = 0; i < COUNT(threads); i++)
        join(threads[i]);
}

FRAME void listen_with_lock(void) {
    int fd = epoll_create1(0);
    pthread_mutex_lock(&table);
    for (int i = 0; i < 100; i++)
        epoll_wait(fd, &(struct epoll_event){0}, 1, i == 50 ? 300 : 1);
    pthread_mutex_unlock(&table);
}

FRAME void fill_then_compute(void) {
    void *held = keep(malloc(10L * MIB));
    say_time("filled");
    burn_ms(600);
    free(held);
}

static int items;

FRAME void fetch(int delay_us) {
    usleep((unsigned)delay_us);
}

FRAME void *consume(void *unused) {
    name_thread("consumer");
    pthread_mutex_lock(&table);
    while (!done) {
        announce(&server_tid);
        pthread_cond_wait(&filled, &table);
    }
    pthread_mutex_unlock(&table);
    return unused;
}

FRAME void slow_waker(void) {
    pthread_t consumer = start(consume, NULL);
    for (; items < 200; items++) {
        await_sleep(&server_tid);
        fetch(items == 100 ? 600 * MS : MS);
        done = items == 199;
        pthread_mutex_lock(&table);
        pthread_cond_signal(&filled);
        pthread_mutex_unlock(&table);
    }
    join(consumer);
}

/* It says when the middle half of its steps begins and ends. */
#define PHASE(name, bytes)                                                                                             \
    FRAME void name(void) {                                                                                            \
        PROF_SCOPE(#name);                                                                                             \
        void *held = memset(keep(malloc(bytes)), 1, bytes);                                                            \
        for (int i = 0; i < 100; i++) {                                                                                \
            if (i % 50 == 25)                                                                                          \
                say_time(i < 50 ? #name "-from" : #name "-to");                                                        \
            free(keep(malloc(1000)));                                                                                  \
            usleep(5 * MS);                                                                                            \
        }                                                                                                              \
        free(held);                                                                                                    \
    }
PHASE(load, 30L * MIB)
PHASE(solve, 10L * MIB)
PHASE(store, 20L * MIB)

FRAME void rest(void) {
    say_time("rest");
    usleep(600 * MS);
}

FRAME void phases(void) {
    load();
    solve();
    rest();
    store();
}

FRAME void early(void) {
    keep(malloc(MIB));
    usleep(50 * MS);
}

FRAME void tick(void) {
    keep(malloc(100));
    usleep(5 * MS);
}

FRAME void ticking(void) {
    early();
    for (int i = 0;; i++) {
        tick();
        if (i == 20)
            puts("ready");
    }
}

#define EIGHT(call)                                                                                                    \
    call;                                                                                                              \
    call;                                                                                                              \
    call;                                                                                                              \
    call;                                                                                                              \
    call;                                                                                                              \
    call;                                                                                                              \
    call;                                                                                                              \
    call

FRAME void many_stacks(void) {
    EIGHT((free(keep(malloc(opaque(70000)))), usleep(1100)));
}

FRAME void *chatter(void *unused) {
    for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + number_argument(0) * 1000000;
         clock_ns(CLOCK_MONOTONIC) < end_ns;) {
        EIGHT(many_stacks());
    }
    return unused;
}

FRAME void crowd(void) {
    pthread_t threads[300];
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start(chatter, NULL);
    for (size_t i = 0; i < COUNT(threads); i++)
        join(threads[i]);
}

FRAME void brief_scopes(void) {
    for (long i = number_argument(0); i > 0; i--) {
        PROF_SCOPE("step");
        for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + 3000; clock_ns(CLOCK_MONOTONIC) < end_ns;)
            continue;
    }
}

FRAME void log_line(FILE *file, const char *call) {
    if (!strcmp(call, "fprintf"))
        fprintf(file, "%d %.1f %s %d %d %d %d %d %d\n", 1, 2.5, "three", 4, 5, 6, 7, 8, 9);
    else if (!strcmp(call, "fputs"))
        fputs("a line of the log\n", file);
    else if (!strcmp(call, "putc"))
        putc_unlocked('x', file);
}

static int logger;

FRAME void *drain(void *fd) {
    char bytes[4096];
    await_sleep(&logger);
    usleep(300 * MS);
    while (read(*(int *)fd, bytes, sizeof(bytes)) > 0)
        continue;
    return NULL;
}

FRAME void full_pipe(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    FILE *file = fdopen(ends[1], "w");
    pthread_t reader = start(drain, ends);
    announce(&logger);
    for (int i = 0; i < 100000; i++)
        log_line(file, arguments[2]);
    fclose(file);
    join(reader);
    log_line(stdout, arguments[2]);
}

FRAME void *log_once(void *file) {
    announce(&logger);
    log_line(file, "fputs");
    return NULL;
}

FRAME void stream_lock(void) {
    FILE *file = tmpfile();
    log_once(file);
    logger = 0;
    flockfile(file);
    pthread_t other = start(log_once, file);
    await_sleep(&logger);
    usleep(300 * MS);
    funlockfile(file);
    join(other);
}

static inline __attribute__((always_inline)) long inline_call(long number, long a, long b, long c, long d) {
#ifdef __x86_64__
    register long fourth __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                     x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

/* A signal would end either call early. */
FRAME void *sleep_unseen(void *unused) {
    int word = 0;
    name_thread("raw");
    struct timespec time = to_timespec(1000000000);
    CHECK(inline_call(SYS_futex, (long)&word, FUTEX_WAIT_PRIVATE, 0, (long)&time) == -ETIMEDOUT);
    say_time("futex-over");
    CHECK(inline_call(SYS_ppoll, 0, 0, (long)&time, 0) == 0);
    usleep(200 * MS);
    return unused;
}

FRAME void litter(int depth) {
    if (depth)
        litter(depth - 1);
    keep(&depth);
    getppid();
}

/* Its buffer lies over dead frames. */
FRAME void sleep_over_litter(void) {
    char buffer[4096];
    keep(buffer);
    struct timespec time = to_timespec(600000000);
    inline_call(SYS_ppoll, 0, 0, (long)&time, 0);
}

FRAME void *outlive_main(void *unused) {
    void (*volatile indirect)(int) = litter;
    indirect(50);
    sleep_over_litter();
    return unused;
}

FRAME void main_leaves(void) {
    start(outlive_main, NULL);
    pthread_exit(NULL);
}

FRAME void *touch_page(void *page) {
    name_thread("faulting");
    *(volatile char *)page = 1;
    return NULL;
}

FRAME void *compute(void *unused) {
    name_thread("busy");
    burn_ms(400);
    return unused;
}

/* The page stays away until its userfaultfd is closed. */
FRAME void unwrapped(void) {
    enum { USER_MODE_ONLY = 1 };
    size_t size = (size_t)getpagesize();
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY);
    CHECK(ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(ioctl(fd, UFFDIO_REGISTER,
                &(struct uffdio_register){{(uintptr_t)page, size}, .mode = UFFDIO_REGISTER_MODE_MISSING}) == 0);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
    pthread_t faulting = start(touch_page, page);
    pthread_t raw = start(sleep_unseen, NULL);
    run_threads(3, compute);
    join(raw);
    close(fd);
    join(faulting);
}

MAIN(CASE(spike), CASE(convoy), CASE(listen_with_lock), CASE(fill_then_compute), CASE(main_leaves), CASE(slow_waker),
     CASE(phases), CASE(ticking), CASE(crowd), CASE(brief_scopes), CASE(full_pipe), CASE(stream_lock), CASE(unwrapped))

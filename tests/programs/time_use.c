/* Threads that spend known amounts of time on and off the CPU. */
#include "sleepers.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

FRAME void read_random(void) {
    static char buffer[1 << 18];
    int fd = open("/dev/urandom", O_RDONLY);
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 300000000)
        CHECK(read(fd, buffer, sizeof buffer) > 0);
}

static _Atomic int rivals;

FRAME void *compete(void *unused) {
    for (rivals++; rivals;)
        continue;
    return unused;
}

/* With rivals for the CPU, so that reads are preempted. None starts or ends meanwhile, since that takes locks of the
 * kernel's and of libprof's on which a read may really sleep. */
FRAME void busy_reads(void) {
    for (int i = 0; i < 3; i++)
        start(compete, NULL);
    while (rivals < 3)
        continue;
    read_random();
}

static int64_t time_queued_ns(void) {
    char text[128], *rest;
    strtoll(task_file(own_tid(), "schedstat", text, sizeof text), &rest, 10);
    return strtoll(rest, NULL, 10);
}

/* Grows only while the thread is neither running nor ready to. */
static int64_t time_asleep_ns(void) {
    int64_t queued, result;
    do {
        queued = time_queued_ns();
        result = clock_ns(CLOCK_MONOTONIC) - clock_ns(CLOCK_THREAD_CPUTIME_ID) - queued;
    } while (time_queued_ns() != queued);
    return result;
}

static int pipe_fds[2];

/* Prints the kernel's figures: its time asleep, and its time in the run queue before the calls could return. */
FRAME void *mixed_work(void *unused) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int64_t began = time_asleep_ns(), queued = 0;
    name_thread("mixed");
    for (int i = 0; i < 40; i++) {
        char byte;
        burn_ms(2);
        queued -= time_queued_ns();
        pthread_mutex_lock(&mutex);
        usleep(3000);
        pthread_mutex_unlock(&mutex);
        poll(NULL, 0, 4);
        CHECK(read(pipe_fds[0], &byte, 1) == 1);
        queued += time_queued_ns();
    }
    printf("%ld %ld\n", (long)(time_asleep_ns() - began), (long)queued);
    return unused;
}

FRAME void mixed(void) {
    CHECK(pipe(pipe_fds) == 0);
    pthread_t first = start(mixed_work, NULL), second = start(mixed_work, NULL);
    for (int i = 0; i < 80; i++) {
        nap_ms(9);
        CHECK(write(pipe_fds[1], "x", 1) == 1);
    }
    join(first);
    join(second);
}

FRAME void read_tick(int fd) {
    uint64_t ticks;
    CHECK(read(fd, &ticks, sizeof(ticks)) == sizeof(ticks));
}

/* Many brief waits and one long one, from one stack. Prints the kernel's time asleep, in the run queue, and sleeps. */
FRAME void ticks(void) {
    struct rusage before, after;
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    int64_t began = time_asleep_ns(), queued = time_queued_ns();
    CHECK(getrusage(RUSAGE_THREAD, &before) == 0);
    for (int i = 0; i < 4000; i++) {
        CHECK(timerfd_settime(fd, 0, &(struct itimerspec){.it_value.tv_nsec = opaque(i == 3000) ? 100000000 : 100000},
                              NULL) == 0);
        read_tick(fd);
    }
    CHECK(getrusage(RUSAGE_THREAD, &after) == 0);
    printf("%ld %ld %ld\n", (long)(time_asleep_ns() - began), (long)(time_queued_ns() - queued),
           after.ru_nvcsw - before.ru_nvcsw);
}

static int reader;

FRAME void *write_late(void *unused) {
    await_sleep(&reader);
    nap_ms(100);
    CHECK(write(pipe_fds[1], "x", 1) == 1);
    return unused;
}

/* One stack drains a non-blocking pipe many times, and then waits on the same descriptor. */
FRAME void turns_blocking(void) {
    static char block[1 << 15];
    CHECK(pipe2(pipe_fds, O_NONBLOCK) == 0);
    for (size_t left = 1000; opaque(left); left--) {
        if (opaque(left) > 1) {
            CHECK(write(pipe_fds[1], block, sizeof block) > 0);
        } else {
            CHECK(fcntl(pipe_fds[0], F_SETFL, 0) == 0);
            pthread_detach(start(write_late, NULL));
            announce(&reader);
        }
        CHECK(read(pipe_fds[0], block, sizeof block) > 0);
    }
}

/* Prints the time that it took, and the kernel's time asleep. */
FRAME void *three_parts(void *unused) {
    name_thread("parts");
    int64_t began = clock_ns(CLOCK_MONOTONIC), asleep = time_asleep_ns();
    usleep(100000);
    burn_ms(100);
    nap_ms(100); /* which libprof cannot see */
    asleep = time_asleep_ns() - asleep;
    printf("%ld %ld\n", (long)(clock_ns(CLOCK_MONOTONIC) - began), (long)asleep);
    return unused;
}

FRAME void lifetime(void) {
    join(start(three_parts, NULL));
}

/* Prints how many of its flushes slept. */
FRAME void flushes(void) {
    struct rusage before, after;
    int fd = open("data", O_WRONLY | O_CREAT, 0600);
    long slept = 0;
    for (int i = 0; i < 10; i++) {
        CHECK(write(fd, "data", 4) == 4 && getrusage(RUSAGE_THREAD, &before) == 0);
        CHECK((i % 2 ? fsync(fd) : fdatasync(fd)) != -1 && getrusage(RUSAGE_THREAD, &after) == 0);
        slept += after.ru_nvcsw != before.ru_nvcsw;
    }
    printf("%ld\n", slept);
}

FRAME void short_sleep(void) {
    usleep(1000);
}

FRAME void long_sleep(void) {
    usleep(400000);
}

/* Eleven sleeps, with 5 ms on the CPU before each short one. Prints the longest short one, and the most CPU
 * time from the start of one sleep to the end of the next. */
FRAME void sleeps(void) {
    int64_t longest = 0, busiest = 0, cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    long_sleep();
    for (int i = 0; i < 10; i++) {
        burn_ms(5);
        int64_t began = clock_ns(CLOCK_MONOTONIC), cpu_at_sleep = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        short_sleep();
        int64_t took = clock_ns(CLOCK_MONOTONIC) - began, used = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
        longest = MAX(longest, took);
        busiest = MAX(busiest, used);
        cpu_before = cpu_at_sleep;
    }
    printf("%ld %ld\n", (long)longest, (long)busiest);
}

FRAME void hot(void) {
    burn_ms(600);
}

FRAME void warm(void) {
    burn_ms(200);
}

/* Calls nothing that libprof wraps. */
FRAME void *only_computes(void *unused) {
    hot();
    return unused;
}

FRAME void two_loads(void) {
    pthread_t thread = start(only_computes, NULL);
    warm();
    long_sleep();
    join(thread);
}

FRAME void *stay(void *unused) {
    pause();
    return unused;
}

/* In a threaded process libprof waits for a helper to look at each program, and leaves those switches out of the
 * thread's count. The kernel's own count starts again in the child. */
FRAME void sleeps_in_child(void) {
    start(stay, NULL);
    for (int i = 0; i < 50; i++)
        CHECK(execl("/etc/passwd", "passwd", NULL) == -1);
    if (fork() != 0) {
        CHECK(wait(NULL) > 0);
        return;
    }
    for (int i = 0; i < 400; i++)
        short_sleep();
}

MAIN(CASE(busy_reads), CASE(mixed), CASE(ticks), CASE(turns_blocking), CASE(lifetime), CASE(flushes), CASE(sleeps),
     CASE(two_loads), CASE(sleeps_in_child))

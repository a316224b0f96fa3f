/* Something comes between the library and a call that it records: a pause, a signal handler, a call that it cannot see.
 */
#define PROF_ENABLE
#include "cases.h"
#include "include/prof.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

FRAME void busy_read(int fd) {
    static char buffer[4 << 20];
    CHECK(read(fd, buffer, sizeof(buffer)) == sizeof(buffer));
}

FRAME void unseen_sleeps(void) {
    int fd = open("/dev/urandom", O_RDONLY);
    for (int i = 0; i < 10; i++) {
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 20000000}, NULL);
        busy_read(fd);
    }
}

FRAME void churn(int count) {
    for (int i = 0; i < count; i++)
        free(keep(malloc(99)));
}

/* 2,000 times, 990 bytes are allocated between two pauses. */
FRAME void pauses_often(void) {
    for (int i = 0; i < 2000; i++) {
        prof_pause();
        churn(1000);
        prof_resume();
        churn(10);
    }
}

static pthread_key_t key;

/* It runs once more after the library's own destructor has. */
FRAME void late_destructor(void *value) {
    keep(malloc(777));
    pthread_setspecific(key, value);
}

static void *set_key(void *unused) {
    pthread_setspecific(key, &key);
    return unused;
}

FRAME void thread_ends_in_a_pause(void) {
    CHECK(pthread_key_create(&key, late_destructor) == 0);
    prof_pause();
    join(start(set_key, NULL));
    prof_resume();
}

static void every(long period_us, void (*handler)(int)) {
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, period_us}, {0, period_us}}, NULL) == 0);
}

static int ends[2];

/* The thirtieth tick ends the wait. */
static void jump_within(int number) {
    static jmp_buf back;
    static int ticks;
    if (!setjmp(back))
        longjmp(back, number);
    if (++ticks == 30)
        close(ends[1]);
}

FRAME void handler_jumps_within_itself(void) {
    char byte;
    CHECK(pipe(ends) == 0);
    every(10000, jump_within);
    CHECK(read(ends[0], &byte, 1) == 0);
    every(0, jump_within);
}

FRAME void waits_on_futex(void) {
    static int word;
    struct timespec timeout = {.tv_sec = number_argument(0)};
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, timeout.tv_sec ? &timeout : NULL);
}

FRAME void works_after_snapshot(void) {
    CHECK(prof_snapshot("snapshot") == 0);
    burn_ms(200);
    usleep(2000);
    raise(SIGKILL);
}

FRAME void locks_in_a_pause(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < 100; i++) {
        if (i == 50)
            prof_pause();
        pthread_mutex_lock(&mutex);
        if (i == 52)
            prof_resume();
        pthread_mutex_unlock(&mutex);
    }
}

MAIN(CASE(unseen_sleeps), CASE(pauses_often), CASE(thread_ends_in_a_pause), CASE(handler_jumps_within_itself),
     CASE(waits_on_futex), CASE(works_after_snapshot), CASE(locks_in_a_pause))

/* Hosts that would notice a descriptor, or a task, that is not theirs. */
#define PROF_ENABLE
#include "include/prof.h"
#include "sleepers.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>

static int is_done;

static void show_to_strace(void) {
    CHECK(access("host thread", F_OK) != 0);
}

static void *nothing(void *unused) {
    show_to_strace();
    usleep(100);
    return unused;
}

/* Gives the library its reasons to read files: threads end, and memory comes and goes. */
FRAME void *churn(void *unused) {
    for (int i = 0; i < 20; i++) {
        char *block = memset(keep(malloc(8 << 20)), 1, 8 << 20);
        usleep(5000);
        free(block);
        join(start(nothing, NULL));
    }
    __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
    return unused;
}

static void *linger(void *unused) {
    show_to_strace();
    pause();
    return unused;
}

static void spawn(const char *path) {
    pid_t child;
    int status;
    CHECK(posix_spawn(&child, path, NULL, NULL, (char *[]){"child", "nothing_at_all", NULL}, environ) == 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

FRAME void nothing_at_all(void) {}

FRAME void reuses_a_number(void) {
    int log = open("/dev/null", O_WRONLY);
    long failures = 0;
    pthread_t thread = start(churn, NULL);
    while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE)) {
        failures += dup2(log, log + 1) < 0 || write(log + 1, "x", 1) < 0;
        close(log + 1);
        int next = dup(log);
        failures += next != log + 1;
        close(next);
    }
    join(thread);
    printf("%ld\n", failures);
}

static void *end_threads(void *unused) {
    for (int i = 0; i < 500; i++)
        join(start(nothing, NULL));
    __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
    return unused;
}

FRAME void unlocks_by_closing(void) {
    long failures = 0;
    pthread_t thread = start(end_threads, NULL);
    for (unsigned round = 0; !__atomic_load_n(&is_done, __ATOMIC_ACQUIRE); round++) {
        FILE *file = fopen("lock", "w");
        failures += flock(fileno(file), LOCK_EX | LOCK_NB) != 0;
        int copy = round % 3 ? dup(fileno(file)) : -1;
        fclose(file);
        if (copy >= 0)
            CHECK((round % 3 == 1 ? close(copy) : syscall(SYS_close, copy)) == 0);
    }
    join(thread);
    printf("%ld\n", failures);
}

/* Opens nothing itself once it has threads. */
FRAME void does_everything_with_threads(void) {
    start(linger, NULL);
    show_to_strace();
    churn(NULL);
    spawn(arguments[0]);
    prof_snapshot("snapshot.json");
    execl("/etc/passwd", "none", NULL);
}

static int is_locked(int fd) {
    struct flock lock = {.l_type = F_WRLCK};
    CHECK(fcntl(fd, F_OFD_GETLK, &lock) == 0);
    return lock.l_type != F_UNLCK;
}

FRAME void reports_lock(void) {
    printf("%d\n", is_locked((int)number_argument(0)));
}

/* Its arguments are the number of further threads and descriptors, and a script that this program interprets. */
FRAME void locks_what_it_starts(void) {
    int own = open(arguments[0], O_RDONLY);
    int script = open(arguments[4], O_RDONLY);
    CHECK(fcntl(own, F_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0);
    CHECK(fcntl(script, F_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0);
    for (long i = 0; i < number_argument(0); i++)
        start(linger, NULL);
    for (long i = 0; i < number_argument(1); i++)
        CHECK(dup(STDIN_FILENO) >= 0);
    spawn(arguments[4]);
    printf("%d %d\n", is_locked(own), is_locked(script));
    char number[16];
    snprintf(number, sizeof(number), "%d", own);
    execl(arguments[0], arguments[0], "reports_lock", number, NULL);
}

static void fill_table(void) {
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    while (dup(STDIN_FILENO) >= 0)
        continue;
}

FRAME void fills_its_table(void) {
    if (number_argument(0))
        start(linger, NULL);
    fill_table();
    memset(keep(malloc(8 << 20)), 1, 8 << 20);
}

static void fail(int number) {
    CHECK(!number);
}

FRAME void looks_for_children(void) {
    struct rusage usage;
    signal(SIGCHLD, fail);
    pthread_t thread = start(churn, NULL);
    while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE))
        CHECK(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
    join(thread);
    CHECK(getrusage(RUSAGE_CHILDREN, &usage) == 0);
    printf("%ld %ld\n", usage.ru_minflt, usage.ru_maxrss);
}

/* With a full table even a sole thread needs a helper. The kernel unshares memory only for a sole thread. */
FRAME void stays_alone(void) {
    fill_table();
    for (int i = 0; i < 50; i++) {
        prof_snapshot("snapshot.json");
        CHECK(unshare(CLONE_VM) == 0);
    }
}

/* After this the kernel makes no more threads. */
FRAME void unshares_pids(void) {
    start(linger, NULL);
    CHECK(unshare(CLONE_NEWPID) == 0);
    keep(malloc(777));
}

MAIN(CASE(nothing_at_all), CASE(reuses_a_number), CASE(unlocks_by_closing), CASE(does_everything_with_threads),
     CASE(reports_lock), CASE(locks_what_it_starts), CASE(fills_its_table), CASE(looks_for_children), CASE(stays_alone),
     CASE(unshares_pids))

/* Process trees. */
#include "sleepers.h"

#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>

FRAME void *parent_work(void) {
    return malloc(1000);
}

FRAME void child_work(void) {
    keep(malloc(77));
}

static void reap(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static pid_t raw_clone(void) {
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void fork_by(pid_t (*way)(void)) {
    void *inherited = parent_work();
    pid_t child = way();
    if (child == 0) {
        free(inherited);
        child_work();
        _exit(0);
    }
    reap(child);
    keep(parent_work());
}

FRAME void by_fork(void) {
    fork_by(fork);
}

FRAME void by_bare_fork(void) {
    fork_by(_Fork);
}

static int work_and_return(void *inherited) {
    free(inherited);
    child_work();
    return 0;
}

FRAME void by_returning_clone(void) {
    static _Alignas(16) char stack[1 << 18];
    reap(clone(work_and_return, stack + sizeof(stack), SIGCHLD, parent_work()));
    keep(parent_work());
}

static int outlast_sigterm(void *unused) {
    (void)unused;
    child_work();
    return kill(1, SIGTERM);
}

/* The kernel spares the first process of a pid namespace the signals that it has no handler for. */
FRAME void child_is_pid_1(void) {
    static _Alignas(16) char stack[1 << 18];
    reap(clone(outlast_sigterm, stack + sizeof(stack), CLONE_NEWPID | SIGCHLD, NULL));
}

static void *fail_to_exec(void *unused) {
    for (;;)
        execlp("no such program", "none", NULL);
    return unused;
}

FRAME void exit_during_failing_exec(void) {
    start(fail_to_exec, NULL);
    usleep(3000);
    exit(3);
}

static void *work_under_lock(void *mutex) {
    pthread_mutex_lock(mutex);
    child_work();
    usleep(1000);
    pthread_mutex_unlock(mutex);
    return NULL;
}

FRAME void with_a_thread(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_t other = start(work_under_lock, &mutex);
    pthread_mutex_lock(&mutex);
    free(keep(parent_work()));
    pthread_mutex_unlock(&mutex);
    join(other);
}

FRAME void by_clone(void) {
    fork_by(raw_clone);
}

/* Runs this program again, as `child_work`, in the way that the argument names. */
FRAME void launch(void) {
    char *self = arguments[0], *command[] = {self, "child_work", NULL}, line[4200];
    const char *way = arguments[2];
    pid_t child = 0;
    snprintf(line, sizeof line, "exec '%s' child_work", self);
    keep(parent_work());
    if (strcmp(way, "system") == 0) {
        CHECK(system(line) == 0);
    } else if (strcmp(way, "popen") == 0) {
        CHECK(pclose(popen(line, "r")) == 0);
    } else if (strcmp(way, "posix_spawn") == 0) {
        CHECK(posix_spawn(&child, self, NULL, NULL, command, environ) == 0);
    } else if ((child = strcmp(way, "vfork") == 0 ? vfork() : fork()) == 0) {
        execv(self, command);
        _exit(1);
    }
    if (child)
        reap(child);
    keep(parent_work());
}

/* Replaces this program with itself, as `child_work`, by the call that the argument names. */
FRAME void replace(void) {
    char *self = arguments[0], *command[] = {self, "child_work", NULL};
    const char *way = arguments[2];
    keep(parent_work());
#define TRY(call, ...) (void)(strcmp(way, #call) == 0 && call(__VA_ARGS__))
    TRY(execl, self, self, "child_work", NULL);
    TRY(execlp, self, self, "child_work", NULL);
    TRY(execle, self, self, "child_work", NULL, environ);
    TRY(execv, self, command);
    TRY(execvp, self, command);
    TRY(execve, self, command, environ);
    TRY(execvpe, self, command, environ);
    TRY(fexecve, open(self, O_RDONLY), command, environ);
    TRY(execveat, AT_FDCWD, self, command, environ, 0);
    exit(1);
}

FRAME void failing_exec(void) {
    keep(parent_work());
    CHECK(execl("/no/such/program", "program", NULL) == -1 && errno == ENOENT);
    pid_t child = vfork();
    if (child == 0) {
        execl("/no/such/program", "program", NULL);
        _exit(0);
    }
    reap(child);
    keep(parent_work());
}

static atomic_bool done;

FRAME void *keep_busy(void *unused) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    while (!done) {
        pthread_mutex_lock(&mutex);
        free(keep(malloc(100)));
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

FRAME void *come_and_go(void *unused) {
    while (!done)
        join(start((void *(*)(void *))strdup, "a new thread's first allocation"));
    return unused;
}

FRAME void fork_while_allocating(void) {
    pthread_t threads[] = {start(keep_busy, NULL), start(keep_busy, NULL), start(come_and_go, NULL)};
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) {
            child_work();
            _exit(0);
        }
        reap(child);
    }
    done = 1;
    for (size_t i = 0; i < COUNT(threads); i++)
        join(threads[i]);
}

FRAME void *exec_again(void *unused) {
    char left[24];
    snprintf(left, sizeof left, "%ld", number_argument(0) - 1);
    burn_ms(3);
    execl(arguments[0], arguments[0], "exec_from_thread", left, NULL);
    return unused;
}

/* Execs itself N times, from a second thread, while a third is busy. */
FRAME void exec_from_thread(void) {
    child_work();
    if (number_argument(0) > 0) {
        start(keep_busy, NULL);
        join(start(exec_again, NULL));
        exit(1);
    }
}

/* Descriptors 0 to 2 stay open, so that the test sees the daemon end. With an argument it gives up root too. */
FRAME void turn_daemon(void) {
    keep(parent_work());
    CHECK(daemon(0, 1) == 0);
    closefrom(3);
    if (arguments[2] && geteuid() == 0)
        CHECK(setgroups(0, NULL) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
    child_work();
}

FRAME void child_elsewhere(void) {
    CHECK(chdir("elsewhere") == 0);
    execl(arguments[0], arguments[0], "launch", "posix_spawn", NULL);
}

MAIN(CASE(child_work), CASE(by_fork), CASE(by_bare_fork), CASE(by_clone), CASE(by_returning_clone), CASE(with_a_thread),
     CASE(child_is_pid_1), CASE(exit_during_failing_exec), CASE(launch), CASE(replace), CASE(failing_exec),
     CASE(fork_while_allocating), CASE(exec_from_thread), CASE(turn_daemon), CASE(child_elsewhere))

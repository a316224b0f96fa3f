/* A parent with a model in memory, and workers that share it or copy it. */
#include "cases.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { MIB = 1 << 20, MODEL_BYTES = 16 * MIB, WORKERS = 3, PATIENCE_MS = 50000 };

static char *model;
static int ready[2], over[2];

FRAME void load_model(void) {
    model = keep(memset(keep(malloc(MODEL_BYTES)), 1, MODEL_BYTES));
    CHECK(pipe(ready) == 0 && pipe2(over, O_CLOEXEC) == 0);
}

static void stay_until_over(void) {
    char byte;
    close(over[1]);
    CHECK(read(over[0], &byte, 1) == 0);
    _exit(0);
}

static void start_workers(int writes, int orphans) {
    for (int i = 0; i < WORKERS; i++) {
        pid_t child = fork();
        if (child == 0 && orphans && fork() != 0)
            _exit(0);
        if (child == 0) {
            keep(memset(model, 2, writes ? MODEL_BYTES : 0));
            CHECK(write(ready[1], "", 1) == 1);
            stay_until_over();
        }
        char byte;
        CHECK(read(ready[0], &byte, 1) == 1);
        CHECK(!orphans || waitpid(child, NULL, 0) == child);
    }
}

static void bystander(void) {
    getchar();
}

/* A fork would take a share of the model. */
static void start_bystander(void) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, over[0], STDIN_FILENO);
    CHECK(posix_spawn(&(pid_t){0}, arguments[0], &actions, NULL, (char *[]){arguments[0], "bystander", NULL},
                      environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
}

/* Unless it is held open, a file of /proc may get a new inode, which nothing watches. */
static int watch_looks(void) {
    char path[64];
    int watch = inotify_init1(0);
    snprintf(path, sizeof(path), "/proc/%d/task/%d/smaps", getpid(), getpid());
    CHECK(open(path, O_PATH) >= 0 && inotify_add_watch(watch, path, IN_CLOSE_NOWRITE) >= 0);
    return watch;
}

static void await_event(int watch) {
    char events[256];
    CHECK(poll(&(struct pollfd){watch, POLLIN, 0}, 1, PATIENCE_MS) == 1 && read(watch, events, sizeof(events)) > 0);
}

/* The analyzer reads the smaps of every process under 64 MiB when it finds a new one. The first look that is seen here
 * may have begun earlier, and the third tells that the second is complete. */
static void await_look(void) {
    int watch = watch_looks();
    for (int i = 0; i < 3; i++) {
        start_bystander();
        await_event(watch);
    }
}

/* The workers have written their profiles when the last of them lets go of the pipe. */
static void end_workers(void) {
    char byte;
    close(over[1]);
    close(ready[1]);
    CHECK(read(ready[0], &byte, 1) == 0);
    while (wait(NULL) > 0)
        continue;
}

static void serve(int writes, int orphans) {
    load_model();
    start_workers(writes, orphans);
    await_look();
    end_workers();
}

static void shared(void) {
    serve(0, 0);
}

static void copied(void) {
    serve(1, 0);
}

static void daemons(void) {
    serve(1, 1);
}

/* libprof's tables grow with the number of blocks. */
static void small_blocks(void) {
    load_model();
    for (int i = 0; i < MIB; i++)
        keep(malloc(24));
    await_look();
    end_workers();
}

/* They were looked at while they were small, so a later look need not read their smaps. */
static void growing_workers(void) {
    int go[2];
    char bytes[2] = {0};
    CHECK(pipe(ready) == 0 && pipe2(over, O_CLOEXEC) == 0 && pipe(go) == 0);
    for (size_t i = 0; i < sizeof(bytes); i++) {
        if (fork() != 0)
            continue;
        CHECK(read(go[0], bytes, 1) == 1);
        for (int block = 0; block < 6 * MODEL_BYTES / 1024; block++)
            keep(memset(keep(malloc(1016)), 1, 1016));
        CHECK(write(ready[1], "", 1) == 1);
        stay_until_over();
    }
    await_look();
    CHECK(write(go[1], bytes, sizeof(bytes)) == sizeof(bytes));
    CHECK(read(ready[0], bytes, 1) == 1 && read(ready[0], bytes, 1) == 1);
    await_look();
    end_workers();
}

/* Until their exec, its children show its memory as theirs. */
static void spawns_slowly(void) {
    load_model();
    int watch = watch_looks();
    for (int i = 0; i < 3; i++) {
        if (vfork() == 0) {
            await_event(watch);
            execl("/bin/true", "true", NULL);
            _exit(1);
        }
        CHECK(wait(NULL) > 0);
    }
}

/* The parent is the analyzer, and sees nothing of this. */
static void unseen(void) {
    CHECK(kill(getppid(), SIGSTOP) == 0);
    load_model();
    start_workers((int)number_argument(0), 0);
    end_workers();
    free(model);
    CHECK(kill(getppid(), SIGCONT) == 0);
}

static void until_input_ends(void) {
    load_model();
    start_workers(1, 0);
    puts("ready");
    getchar();
    end_workers();
}

static void fill_and_empty(char *pool) {
    keep(memset(pool, 1, 4 * MODEL_BYTES));
    CHECK(syscall(SYS_madvise, pool, 4 * MODEL_BYTES, MADV_DONTNEED) == 0);
}

static char *map_pool(void) {
    char *pool = mmap(NULL, 4 * MODEL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pool != MAP_FAILED);
    return pool;
}

static void pool(void) {
    fill_and_empty(map_pool());
}

static void killed_worker(void) {
    load_model();
    pid_t child = fork();
    if (child == 0) {
        fill_and_empty(map_pool());
        CHECK(write(ready[1], "", 1) == 1);
        stay_until_over();
    }
    char byte;
    CHECK(read(ready[0], &byte, 1) == 1);
    await_look();
    signal(SIGCHLD, SIG_IGN); /* so that its figures are not passed on to this process */
    kill(child, SIGKILL);
    end_workers();
}

/* The parent asks for more and touches little; its child has more in RAM. */
static void untouched_parent(void) {
    char *table = keep(malloc(8 * MODEL_BYTES));
    keep(memset(table, 1, MODEL_BYTES / 2));
    if (fork() == 0) {
        load_model();
        keep(malloc(5 * MODEL_BYTES));
        exit(0);
    }
    wait(NULL);
}

/* Runs the rest of the command line in as many groups as a directory service may give. */
static void in_many_groups(void) {
    static gid_t groups[2000];
    for (size_t i = 0; i < COUNT(groups); i++)
        groups[i] = 1500000000 + (gid_t)i;
    CHECK(setgroups(COUNT(groups), groups) == 0);
    CHECK(execv(arguments[2], arguments + 2) == 0);
}

MAIN(CASE(shared), CASE(copied), CASE(daemons), CASE(small_blocks), CASE(unseen), CASE(until_input_ends), CASE(pool),
     CASE(killed_worker), CASE(untouched_parent), CASE(in_many_groups), CASE(bystander), CASE(spawns_slowly),
     CASE(growing_workers))

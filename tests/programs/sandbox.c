/* Hosts that restrict themselves. */
#define PROF_ENABLE
#include "include/prof.h"
#include "sleepers.h"

#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define LOAD(field, plus) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + (plus))
#define RETURN(action) BPF_STMT(BPF_RET, action)

static struct sock_filter rules[256];
static unsigned short rule_count;

#define ADD(...) add((struct sock_filter[]){__VA_ARGS__}, COUNT(((struct sock_filter[]){__VA_ARGS__})))

static void add(const struct sock_filter *more, size_t count) {
    CHECK(rule_count + count <= COUNT(rules));
    memcpy(rules + rule_count, more, count * sizeof(*more));
    rule_count += count;
}

static void install(void) {
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){rule_count, rules}) == 0);
}

static int find_library(struct dl_phdr_info *module, size_t size, void *bounds) {
    (void)size;
    for (int i = 0; i < module->dlpi_phnum && strstr(module->dlpi_name, "libprof.so"); i++) {
        if (module->dlpi_phdr[i].p_type != PT_LOAD)
            continue;
        ((uint64_t *)bounds)[0] = module->dlpi_addr;
        ((uint64_t *)bounds)[1] = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr + module->dlpi_phdr[i].p_memsz;
    }
    return 0;
}

/* The library's own calls get `listed` if their numbers are among the arguments, and else `other`. */
static void filter_library(unsigned listed, unsigned other) {
    uint64_t bounds[2] = {0};
    dl_iterate_phdr(find_library, bounds);
    const uint32_t high[] = {bounds[0] >> 32, bounds[1] >> 32};
    ADD(LOAD(instruction_pointer, 4), BPF_JUMP(BPF_JMP | BPF_JGT, high[0], 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, high[0], 0, 2), LOAD(instruction_pointer, 0),
        BPF_JUMP(BPF_JMP | BPF_JGE, (uint32_t)bounds[0], 1, 0), RETURN(SECCOMP_RET_ALLOW));
    ADD(LOAD(instruction_pointer, 4), BPF_JUMP(BPF_JMP | BPF_JGT, high[1], 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, high[1], 0, 3), LOAD(instruction_pointer, 0),
        BPF_JUMP(BPF_JMP | BPF_JGE, (uint32_t)bounds[1], 0, 1), RETURN(SECCOMP_RET_ALLOW));
    ADD(LOAD(nr, 0));
    for (int i = 0; arguments[i + 2]; i++)
        ADD(BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)number_argument(i), 0, 1), RETURN(listed));
    ADD(RETURN(other));
    install();
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

FRAME void *take_turns(void *unused) {
    for (int i = 0; i < 5; i++) {
        pthread_mutex_lock(&mutex);
        usleep(2000);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

FRAME void branch(int depth) {
    if (!depth) {
        free(keep(malloc(100)));
        return;
    }
    branch(depth - 1);
    branch(depth - 1);
}

FRAME void work(void) {
    int ends[2];
    char byte = 0;
    PROF_SCOPE("work");
    keep(malloc(100000));
    branch(14); /* the ledger grows past its first chunk */
    CHECK(munmap(mmap(NULL, 1 << 22, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 22) == 0);
    run_threads(2, take_turns);
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    for (int i = 0; i < 100; i++)
        CHECK(write(ends[1], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1);
    int unnamed = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    CHECK(read(unnamed, &byte, 1) == -1);
    signal(SIGINT, SIG_DFL);
    burn_ms(30);
    puts("done");
}

FRAME void work_and_fork(void) {
    int status;
    work();
    pid_t child = fork();
    if (child == 0)
        execl("/no/such/program", "none", NULL), exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

FRAME void allows_while_running(void) {
    filter_library(SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    work();
    raise(SIGKILL);
}

FRAME void allows(void) {
    filter_library(SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    work_and_fork();
}

static void *linger(void *unused) {
    pause();
    return unused;
}

FRAME void ends_with_a_thread(void) {
    start(linger, NULL);
    work();
    pid_t child;
    CHECK(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0 && wait(NULL) == child);
}

FRAME void allows_with_a_thread(void) {
    filter_library(SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    ends_with_a_thread();
}

/* Runs the rest of its command line as a service manager might. */
FRAME void kills_for_close_range(void) {
    enum { CLOSE_RANGE = 436 };
    ADD(LOAD(nr, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, CLOSE_RANGE, 0, 1), RETURN(SECCOMP_RET_KILL_PROCESS),
        RETURN(SECCOMP_RET_ALLOW));
    install();
    execvp(arguments[2], arguments + 2);
    CHECK(0);
}

FRAME void denies(void) {
    filter_library(SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    work_and_fork();
}

/* Runs the rest of its command line where MADV_WIPEONFORK is refused, as under gVisor. */
FRAME void without_wipe_on_fork(void) {
    ADD(LOAD(nr, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_madvise, 0, 3), LOAD(args[2], 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, MADV_WIPEONFORK, 0, 1), RETURN(SECCOMP_RET_ERRNO | EINVAL),
        RETURN(SECCOMP_RET_ALLOW));
    install();
    execvp(arguments[2], arguments + 2);
    CHECK(0);
}

FRAME void *sleep_in_scope(void *unused) {
    PROF_SCOPE("without");
    usleep(10000);
    return unused;
}

/* Scopes have long been timed by the counter when it goes. */
FRAME void forbids_tick_counter(void) {
    for (int i = 0; i < 10; i++) {
        PROF_SCOPE("with");
        usleep(1000);
    }
    CHECK((number_argument(0) ? syscall(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV) : prctl(PR_SET_TSC, PR_TSC_SIGSEGV)) ==
          0);
    keep(malloc(100000));
    sleep_in_scope(NULL);
    join(start(sleep_in_scope, NULL));
}

MAIN(CASE(allows_while_running), CASE(allows), CASE(ends_with_a_thread), CASE(allows_with_a_thread),
     CASE(kills_for_close_range), CASE(denies), CASE(without_wipe_on_fork), CASE(forbids_tick_counter))

/* Ways to take memory, or to start a child, that pass the usual wrappers by. Each loses or holds a known amount. */
#include "cases.h"

#include <dlfcn.h>
#include <malloc.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>

enum { MIB = 1 << 20, RW = PROT_READ | PROT_WRITE };

void *second_malloc(size_t) __asm__("__libc_malloc");
void second_free(void *) __asm__("__libc_free");

static void *volatile last;

FRAME void lose(void *(*allocate)(size_t), int count, size_t size) {
    for (int i = 0; i < count; i++)
        last = memset(allocate(size), 1, size);
    last = NULL;
}

FRAME void scrub_stack(void) {
    keep(memset(keep(__builtin_alloca(8192)), 0, 8192));
}

FRAME void child(void) {
    lose(malloc, 8192, 1024);
    scrub_stack();
    for (char **entry = environ; *entry; entry++)
        puts(*entry);
}

FRAME void idle(void) {}

/* The rest of the arguments are the child's whole environment. */
FRAME void spawn(void) {
    pid_t pid;
    CHECK(posix_spawn(&pid, arguments[2], NULL, NULL, (char *[]){arguments[2], "child", NULL}, arguments + 3) == 0);
    CHECK(waitpid(pid, NULL, 0) == pid);
}

FRAME void fork_and_exec(void) {
    if (fork() == 0)
        _exit((int)syscall(SYS_execve, arguments[0], (char *[]){arguments[0], "child", NULL}, NULL));
    wait(NULL);
}

static char *child_command(void) {
    static char command[4096];
    snprintf(command, sizeof(command), "'%s' child", arguments[0]);
    clearenv();
    return command;
}

FRAME void by_system(void) {
    CHECK(system(child_command()) == 0 && !environ); // NOLINT(cert-env33-c)
}

FRAME void by_popen(void) {
    CHECK(pclose(popen(child_command(), "w")) == 0 && !environ); // NOLINT(cert-env33-c)
}

/* With libc's own address of the function, no wrapper is entered. */
static long raw_call(long number, long a, long b, long c, long d, long e) {
    long (*call)(long, ...) = (long (*)(long, ...))dlsym(dlopen("libc.so.6", RTLD_LAZY), "syscall");
    return call(number, a, b, c, d, e, 0L);
}

FRAME void raw_child(void) {
    long (*call)(long, ...) = (long (*)(long, ...))dlsym(dlopen("libc.so.6", RTLD_LAZY), "syscall");
    if (call(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L) == 0)
        call(SYS_execve, arguments[0], (char *[]){arguments[0], "child", NULL}, NULL);
    wait(NULL);
}

FRAME void raw_mapping(void) {
    memset((void *)raw_call(SYS_mmap, 0, 64L * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1, 64L * MIB);
}

FRAME void globals(void) {
    static char table[64 * MIB];
    memset(keep(table), 1, sizeof(table));
}

FRAME void brief_mapping(void) {
    long address = raw_call(SYS_mmap, 0, 64L * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    raw_call(SYS_munmap, (long)memset((void *)address, 1, 64L * MIB), 64L * MIB, 0, 0, 0);
}

FRAME void mapped_file(void) {
    int fd = fileno(tmpfile());
    CHECK(ftruncate(fd, 64L * MIB) == 0);
    munmap(memset(mmap(NULL, 64L * MIB, RW, MAP_SHARED, fd, 0), 1, 64L * MIB), 64L * MIB);
}

FRAME void killed_child(void) {
    if (fork() == 0) {
        globals();
        raise(SIGKILL);
    }
    wait(NULL);
}

FRAME void raw_exec(void) {
    raw_call(SYS_execve, (long)arguments[0], (long)(char *[]){arguments[0], "globals", NULL}, 0, 0, 0);
}

FRAME void *own_malloc(size_t size) {
    return mmap(NULL, size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

FRAME void *grow_pool(size_t size) {
    return mmap(NULL, size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

FRAME void linked_allocator(void) {
    lose(own_malloc, 8, 4L * MIB);
}

/* The joint peak is the pool's 32 MiB and 8 of heap. The heap's own comes later. */
FRAME void pool(void) {
    void *block = memset(malloc(8L * MIB), 1, 8L * MIB);
    munmap(memset(grow_pool(32L * MIB), 1, 32L * MIB), 32L * MIB);
    free(block);
    free(keep(malloc(12L * MIB)));
}

FRAME void by_break(void) {
    memset(sbrk(48L * MIB), 1, 48L * MIB);
    CHECK(brk((char *)sbrk(0) + 24L * MIB) == 0 && (intptr_t)sbrk(-8L * MIB) != -1);
}

static void lose_and_free(void *(*allocate)(size_t), void (*release)(void *)) {
    lose(allocate, 10, 5000);
    for (int i = 0; i < 10; i++)
        release(malloc(300 + 100 * (size_t)i));
    scrub_stack();
}

FRAME void second_names(void) {
    lose_and_free(second_malloc, second_free);
}

FRAME void by_handle(void) {
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    lose_and_free(dlsym(libc, "malloc"), dlsym(libc, "__libc_free"));
}

FRAME void deep_bound(void) {
    void *plugin = dlopen("libunseen_plugin.so", RTLD_NOW | RTLD_DEEPBIND);
    lose_and_free(dlsym(plugin, "plugin_take"), dlsym(plugin, "plugin_give"));
}

FRAME void deep_mapping(void) {
    lose(dlsym(dlopen("libunseen_plugin.so", RTLD_NOW | RTLD_DEEPBIND), "plugin_map"), 1, 32L * MIB);
}

/* The plugin is found only by this program's RUNPATH. */
FRAME void own_namespace(void) {
    void *plugin = dlmopen(LM_ID_NEWLM, "libunseen_plugin.so", RTLD_NOW);
    CHECK(plugin != NULL);
    lose(dlsym(plugin, "plugin_take"), 10, 5000);
}

/* The plugin's constructor took the address before libprof's ran. */
FRAME void early_address(void) {
    lose(*(void *(**)(size_t))dlsym(RTLD_DEFAULT, "plugin_early_malloc"), 4096, 4096);
}

static void **holder;

FRAME void fill_holder(void) {
    for (int i = 0; i < 10; i++)
        holder[i] = malloc(1000);
    scrub_stack();
}

FRAME void in_segment(void) {
    int id = shmget(IPC_PRIVATE, 4096, IPC_CREAT | 0600);
    holder = shmat(id, NULL, 0);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0);
    fill_holder();
}

FRAME void in_sealed_block(void) {
    holder = pvalloc(4096);
    fill_holder();
    CHECK(mprotect(holder, 4096, PROT_NONE) == 0);
}

FRAME void in_sealed_mapping(void) {
    holder = grow_pool(4096);
    fill_holder();
    CHECK(mprotect(holder, 4096, PROT_NONE) == 0);
}

/* The write spoils a list of free blocks, which the program never needs again. */
FRAME void spoilt_heap(void) {
    void *blocks[20];
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = malloc(24);
    for (size_t i = 0; i < COUNT(blocks); i++)
        free(keep(blocks[i]));
    memset(blocks[15], 'x', 8);
}

static sigjmp_buf timeout;

static void jump_out(int number) {
    siglongjmp(timeout, number);
}

FRAME void leave_system(void) {
    clearenv();
    CHECK(setenv("KEPT", "yes", 1) == 0 && signal(SIGUSR1, jump_out) != SIG_ERR);
    if (!sigsetjmp(timeout, 1))
        CHECK(system("kill -USR1 $PPID; exec sleep 0.1") == -2); // NOLINT(cert-env33-c)
    scrub_stack();
    wait(NULL);
    puts(getenv("KEPT") ?: "lost");
}

static pthread_barrier_t turn;

FRAME void *allocate_later(void *unused) {
    pthread_barrier_wait(&turn);
    free(keep(malloc(MIB)));
    return unused;
}

/* The first thread allocates only while the second waits. */
FRAME void in_turn(void) {
    pthread_barrier_init(&turn, NULL, 2);
    pthread_t thread = start(allocate_later, NULL);
    free(keep(malloc(MIB)));
    pthread_barrier_wait(&turn);
    join(thread);
}

FRAME void *fill_cache(void *unused) {
    void *blocks[100];
    for (size_t size = 24; size <= 1032; size += 16) {
        for (size_t i = 0; i < 100; i++)
            blocks[i] = keep(malloc(size));
        for (size_t i = 0; i < 100; i++)
            free(blocks[i]);
    }
    pthread_barrier_wait(&turn);
    pause();
    return unused;
}

FRAME void full_caches(void) {
    enum { THREADS = 32 };
    pthread_barrier_init(&turn, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        start(fill_cache, NULL);
    pthread_barrier_wait(&turn);
}

/* The small blocks' headers are enough to have the caches measured. */
FRAME void untouched_heap(void) {
    void *blocks[200];
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = keep(malloc(100000));
    for (int i = 0; i < 100000; i++)
        keep(malloc(1));
    for (size_t i = 0; i < COUNT(blocks); i++)
        free(blocks[i]);
}

MAIN(CASE(full_caches), CASE(untouched_heap), CASE(in_turn), CASE(child), CASE(idle), CASE(spawn), CASE(fork_and_exec),
     CASE(by_system), CASE(by_popen), CASE(raw_child), CASE(raw_mapping), CASE(globals), CASE(linked_allocator),
     CASE(pool), CASE(by_break), CASE(second_names), CASE(by_handle), CASE(deep_bound), CASE(own_namespace),
     CASE(early_address), CASE(in_segment), CASE(in_sealed_block), CASE(in_sealed_mapping), CASE(spoilt_heap),
     CASE(leave_system), CASE(brief_mapping), CASE(mapped_file), CASE(killed_child), CASE(raw_exec), CASE(deep_mapping))

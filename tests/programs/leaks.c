/* Blocks that are lost, and every place from which one thread can keep them. */
#include "hidden.h"

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { PAGE = 65536 };

static void *volatile globals[8];
static __thread void *volatile thread_local_block;

FRAME void lose(size_t size) {
    keep(blank(size));
}

FRAME void simple(void) {
    for (int i = 0; i < 10; i++)
        lose(64);
    globals[0] = blank(1000);
}

FRAME void sizes(void) {
    static const size_t all[] = {0, 1, 8, 24, 253, 254, 255, 4096, 100000, 40 << 20};
    for (size_t i = 0; i < COUNT(all); i++)
        lose(all[i]);
    keep(aligned_alloc(4096, 4096));
}

/* glibc's pointer to its free space lies inside the last word of this block. */
FRAME void last_block(void) {
    keep(malloc(1000));
}

FRAME void **leaf(void) {
    return blank(32);
}

FRAME void **branch(void) {
    void **left = leaf();
    void **block = blank(48);
    block[0] = left;
    block[1] = leaf();
    return block;
}

FRAME void tree(void) {
    void **first = branch();
    void **root = blank(80);
    root[0] = first;
    root[1] = branch();
}

FRAME void **ring(void) {
    void **nodes[3];
    for (size_t i = 0; i < 3; i++)
        nodes[i] = blank(16);
    for (size_t i = 0; i < 3; i++)
        nodes[i][0] = nodes[(i + 1) % 3];
    return nodes[1];
}

FRAME void cycle(void) {
    ring();
}

FRAME void owned_cycle(void) {
    void **middle = ring();
    blank(80)[0] = middle;
}

FRAME void long_list(void) {
    void **head = NULL;
    for (int i = 0; i < 300000; i++) {
        void **node = blank(16);
        node[0] = head;
        head = node;
    }
}

static void **map(int flags, int fd) {
    void **pages = mmap(NULL, 4 * (size_t)PAGE, PROT_READ | PROT_WRITE, flags, fd, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

FRAME void keep_in_mappings(void) {
    map(MAP_PRIVATE | MAP_ANONYMOUS, -1)[PAGE / 4] = blank(10);
    map(MAP_SHARED | MAP_ANONYMOUS, -1)[0] = blank(11);
    int fd = memfd_create("short", 0);
    CHECK(ftruncate(fd, PAGE) == 0); /* reading further raises SIGBUS */
    map(MAP_SHARED, fd)[0] = blank(12);
    map(MAP_PRIVATE, fd)[1] = blank(13);
    void **sealed = map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    sealed[0] = blank(14);
    CHECK(mprotect(sealed, PAGE, PROT_READ) == 0);
    CHECK(mmap(NULL, (size_t)1 << 32, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED);
}

FRAME void keep_in_blocks(void) {
    globals[0] = (char *)blank(100) + 99;
    globals[1] = blank(0);
    void **big = blank(40 << 20);
    big[(40 << 20) / 8 - 1] = blank(15);
    globals[2] = big + (30 << 20) / 8;
    void **guarded = globals[3] = aligned_alloc(PAGE, 2 * (size_t)PAGE);
    guarded[PAGE / 8] = blank(16);
    CHECK(mprotect(guarded, PAGE, PROT_NONE) == 0);
    void **roomy = globals[4] = blank(9);
    roomy[malloc_usable_size(roomy) / 8 - 1] = blank(17);
    void **mapped = roomy[0] = blank(40 << 20);
    mapped[malloc_usable_size(mapped) / 8 - 1] = blank(17);
}

FRAME void keep_in_libc(void) {
    pthread_key_t key;
    for (int i = 0; i < 40; i++)
        CHECK(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, blank(18)) == 0);
    thread_local_block = blank(19);
    CHECK(putenv(strdup("LANG=C")) == 0);
    CHECK(setlocale(LC_ALL, "de_DE.UTF-8") != NULL);
    CHECK(fopen("/dev/null", "w") != NULL);
    CHECK(dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL) != NULL);
    CHECK(dlopen("no-such-library.so", RTLD_NOW) == NULL);
}

FRAME void kept(void) {
    keep_in_mappings();
    keep_in_blocks();
    keep_in_libc();
    lose(64);
}

FRAME void unmapped(void) {
    void **pages = map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    pages[0] = blank(64);
    pages[PAGE / 8] = blank(100);
    CHECK(munmap(pages, PAGE) == 0);
}

FRAME void only_in_freed(void) {
    void **holder = blank(200);
    holder[10] = blank(64);
    free(keep(holder));
}

FRAME void leave(void) {
    const char *way = arguments[2];
    if (!strcmp(way, "exit"))
        exit(0);
    if (!strcmp(way, "errx"))
        errx(0, "leaving");
    if (!strcmp(way, "quick_exit"))
        quick_exit(0);
    if (!strcmp(way, "_exit"))
        _exit(0);
    if (!strcmp(way, "exec"))
        execl("/bin/true", "true", NULL);
    if (!strcmp(way, "signal"))
        raise(SIGTERM);
    if (!strcmp(way, "crash"))
        raise(SIGUSR1);
    if (!strcmp(way, "no_descriptors") && setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0)
        exit(0);
}

/* The compiler keeps one pointer in a register across the call. */
FRAME void held_at_exit(void) {
    void *volatile on_stack = blank(100);
    void *in_register = blank(200);
    lose(64);
    wipe_stack();
    leave();
    free(in_register);
    free(on_stack);
}

FRAME void on_fiber(void) {
    static ucontext_t first;
    static ucontext_t fiber;
    void *volatile on_stack = blank(100);
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = blank(1 << 20), .ss_size = 1 << 20};
    makecontext(&fiber, held_at_exit, 0);
    swapcontext(&first, &fiber);
    free(on_stack);
}

FRAME void lose_in_child(void) {
    lose(3000);
}

FRAME void forked(void) {
    void **inherited = globals[0] = blank(100);
    if (fork() == 0) {
        inherited[0] = blank(200);
        lose_in_child();
        exit(0);
    }
    CHECK(wait(NULL) > 0);
}

FRAME void late_window(void) {
    void **early = globals[0] = blank(100);
    usleep(600000);
    early[0] = blank(200);
    lose(3000);
}

/* Prints what a search of its own finds in a random graph: the bytes lost, and those lost directly. */
FRAME void random_graph(void) {
    enum { NODES = 300, EDGES = 330 };
    static uintptr_t nodes[NODES];
    static char leads[NODES][NODES];
    unsigned seed = (unsigned)number_argument(0);
    for (size_t i = 0; i < NODES; i++)
        nodes[i] = disguise(blank(64));
    for (size_t i = 0; i < EDGES; i++) {
        size_t from = (size_t)rand_r(&seed) % NODES;
        size_t to = (size_t)rand_r(&seed) % NODES;
        void **slot = (void **)reveal(nodes[from]) + rand_r(&seed) % 8;
        leads[from][to] = (char)(leads[from][to] || !*slot);
        *slot = *slot ?: (char *)reveal(nodes[to]) + rand_r(&seed) % 64;
    }
    for (size_t via = 0; via < NODES; via++)
        for (size_t from = 0; from < NODES; from++)
            for (size_t to = 0; leads[from][via] && to < NODES; to++)
                leads[from][to] = (char)(leads[from][to] | leads[via][to]);
    long lost = 0;
    long direct = 0;
    for (size_t to = 0; to < NODES; to++) {
        int reached = to < COUNT(globals);
        int has_owner = 0;
        for (size_t from = 0; from < NODES; from++) {
            reached |= from < COUNT(globals) && leads[from][to];
            has_owner |= leads[from][to] && (!leads[to][from] || from < to);
        }
        lost += reached ? 0 : 64;
        direct += reached || has_owner ? 0 : 64;
    }
    for (size_t i = 0; i < COUNT(globals); i++)
        globals[i] = reveal(nodes[i]);
    printf("%ld %ld\n", lost, direct);
}

MAIN(CASE(simple), CASE(sizes), CASE(last_block), CASE(tree), CASE(cycle), CASE(owned_cycle), CASE(long_list),
     CASE(kept), CASE(unmapped), CASE(only_in_freed), CASE(held_at_exit), CASE(on_fiber), CASE(forked),
     CASE(late_window), CASE(random_graph))

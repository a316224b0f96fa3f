/* Allocators whose names say nothing, and uses of memory that look a little like them.
 *
 * usage: nameless static|mmap|sbrk|raw|raw_break USE */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { MIB = 1 << 20, ROOM = 32 * MIB, BLOCKS = 4000, BLOCK_BYTES = 1000, STEP = 1008 };

static _Alignas(64) char array[ROOM];
static const char *source;
char *volatile kept[64];

/* Where that is not known, libc's wrapper stands in. */
static long inline_call(long number, long a, long b, long c, long d, long e) {
#ifdef __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    return syscall(number, a, b, c, d, e, 0);
#endif
}

static char *more(long size) {
    static long used;
    if (!strcmp(source, "static"))
        return array + (used += size) - size;
    if (!strcmp(source, "sbrk"))
        return sbrk(size);
    if (!strcmp(source, "raw"))
        return (char *)inline_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!strcmp(source, "raw_break"))
        return (char *)inline_call(SYS_brk, inline_call(SYS_brk, 0, 0, 0, 0, 0) + size, 0, 0, 0, 0) - size;
    return mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *by_pointer(void) {
    static char *next, *end;
    if (end - next < STEP)
        end = (next = more(MIB)) + MIB;
    return (next += STEP) - STEP;
}

static void *by_offset(void) {
    static char *base;
    static size_t used;
    base = base ?: more(ROOM);
    return base + (used += STEP) - STEP;
}

static void *by_free_list(void) {
    enum { SLAB = 256 << 10 };
    static void **first;
    while (!first) {
        char *slab = more(SLAB);
        for (char *at = slab; at + STEP <= slab + SLAB; at += STEP) {
            *(void **)at = first;
            first = (void **)at;
        }
    }
    void **block = first;
    first = *block;
    return block;
}

/* First fit, with no pointer but that to the start. */
static void *by_headers(void) {
    static size_t *base;
    size_t *at = base = base ?: (size_t *)more(ROOM);
    while (*at & 1)
        at += *at / sizeof(*at);
    *at = (STEP + 16) | 1;
    return at + 2;
}

static void buffers(void) {
    for (size_t i = 0; i < sizeof(kept) / sizeof(*kept); i++)
        kept[i] = (char *)memset(more(MIB / 4), 1, MIB / 4) + 16;
}

static void half_full(void) {
    static volatile size_t length = ROOM / 8;
    kept[0] = memset(more(ROOM), 1, length);
}

static void numbers(void) {
    long *table = (long *)(kept[0] = more(4L * MIB));
    for (size_t i = 0; i < 4L * MIB / sizeof(*table); i++)
        table[i] = 64 + (long)i % 1000;
}

static pthread_barrier_t deepest;
static ucontext_t fiber, first_context;

static void descend(char *volatile *above, int depth, int is_fiber) {
    char *volatile frame[64] = {(char *)above};
    if (depth)
        descend(frame, depth - 1, is_fiber);
    else if (is_fiber)
        swapcontext(&fiber, &first_context);
    else if (pthread_barrier_wait(&deepest) <= 0)
        pause();
    frame[1] = NULL;
}

static void *in_thread(void *unused) {
    descend(NULL, 2000, 0);
    return unused;
}

static void in_fiber(void) {
    descend(NULL, 2000, 1);
}

static void stacks(void) {
    pthread_t thread;
    pthread_attr_t own_stack;
    pthread_barrier_init(&deepest, NULL, 3);
    pthread_attr_init(&own_stack);
    pthread_attr_setstack(&own_stack, more(4L * MIB), 4L * MIB);
    pthread_create(&thread, &own_stack, in_thread, NULL);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_barrier_wait(&deepest);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = more(4L * MIB), .ss_size = 4L * MIB};
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&first_context, &fiber);
}

static void code(void) {
    char *start = memset(more(4L * MIB), 0xc3, MIB);
    for (size_t i = 0; i < sizeof(kept) / sizeof(*kept); i++)
        kept[i] = start + (i + 1) * (MIB / 64);
    mprotect(start, 4L * MIB, PROT_READ | PROT_EXEC);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void *(*take)(void);
        void (*use)(void);
    } uses[] = {{"pointer", .take = by_pointer}, {"offset", .take = by_offset}, {"free_list", .take = by_free_list},
                {"headers", .take = by_headers}, {"buffers", .use = buffers},   {"half_full", .use = half_full},
                {"numbers", .use = numbers},     {"stacks", .use = stacks},     {"code", .use = code}};
    for (size_t i = 0; count == 3 && i < sizeof(uses) / sizeof(*uses); i++) {
        if (strcmp(uses[i].name, arguments[2]) != 0)
            continue;
        source = arguments[1];
        for (int block = 0; uses[i].take && block < BLOCKS; block++)
            memset(uses[i].take(), 1, BLOCK_BYTES);
        if (uses[i].use)
            uses[i].use();
        return 0;
    }
    return 1;
}

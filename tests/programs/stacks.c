/* Stacks that are hard to unwind, or hard to tell from the one before. */
#include "cases.h"

#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

static unsigned seed = 1;

FRAME void wander(int depth);

FRAME void plain(int depth) {
    wander(depth);
}

/* The space is left unwritten, so return addresses of earlier stacks survive in it. */
FRAME void with_alloca(int depth) {
    keep(alloca(16 * (size_t)(1 + rand_r(&seed) % 12)));
    wander(depth);
}

FRAME void realigned(int depth) {
    _Alignas(128) char space[128];
    keep(space);
    wander(depth);
}

FRAME void realigned_with_alloca(int depth) {
    _Alignas(64) char space[64];
    keep(space);
    keep(alloca(opaque(48)));
    wander(depth);
}

FRAME void large_frame(int depth) {
    char space[70000];
    keep(space);
    wander(depth);
}

FRAME int compare(const void *first, const void *second) {
    (void)second;
    wander(*(const int *)first);
    return 0;
}

FRAME void through_libc(int depth) {
    int items[] = {depth, depth};
    qsort(items, 2, sizeof *items, compare);
}

FRAME void wander(int depth) {
    static void (*const steps[])(int) = {plain,     with_alloca,           with_alloca, plain,
                                         realigned, realigned_with_alloca, large_frame, through_libc};
    if (depth == 0 || rand_r(&seed) % 4 == 0)
        free(keep(malloc(8)));
    if (depth > 0)
        steps[rand_r(&seed) % COUNT(steps)](depth - 1);
}

FRAME void random_walks(void) {
    for (int i = 0; i < 4000; i++)
        wander(i % 7);
}

/* Two callers that reach the same frame at the same address, one from deeper than the other. */
FRAME void allocate_at(const char *floor, size_t size) {
    keep(alloca((size_t)((char *)__builtin_frame_address(0) - floor)));
    keep(malloc(size));
}

FRAME void shallow_caller(const char *floor) {
    allocate_at(floor, 1);
}

FRAME void deep_caller(const char *floor) {
    char space[512];
    keep(space);
    allocate_at(floor, 1000);
}

FRAME void stale_frames(void) {
    const char *floor = (char *)__builtin_frame_address(0) - 4096;
    for (int i = 0; i < 200; i++)
        (opaque(i % 2) ? shallow_caller : deep_caller)(floor);
}

FRAME void descend(int depth, int turn_at);

FRAME void straight(int depth, int turn_at) {
    descend(depth, turn_at);
}

FRAME void turning(int depth, int turn_at) {
    descend(depth, turn_at);
}

FRAME void descend(int depth, int turn_at) {
    if (depth == 0)
        stale_frames();
    else
        (depth == turn_at ? turning : straight)(depth - 1, turn_at);
}

/* Long stacks that differ from the first in one frame, each at another depth. */
FRAME void look_alikes(void) {
    for (int turn_at = 0; turn_at <= 12; turn_at++)
        descend(12, turn_at);
}

FRAME void handler(int number) {
    keep(malloc(500 + (number != SIGUSR1)));
}

FRAME void from_signal(void) {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
}

FRAME void recurse(long depth) {
    if (depth > 0)
        recurse(depth - 1);
    else
        keep(malloc(4321));
}

FRAME void deep(void) {
    recurse(number_argument(0));
}

FRAME void fan_out(int levels) {
    if (levels == 0) {
        recurse(600);
        return;
    }
    fan_out(levels - 1);
    fan_out(levels - 1);
}

/* 8,192 stacks with 600 frames of their own each. */
FRAME void wide_and_deep(void) {
    fan_out(13);
}

static ucontext_t scheduler, fiber;

FRAME void on_fiber(void) {
    for (;;) {
        keep(malloc(100));
        swapcontext(&fiber, &scheduler);
    }
}

FRAME void between_fibers(void) {
    keep(malloc(7));
}

FRAME void fibers(void) {
    for (volatile size_t i = 0; i < 200; i++) {
        size_t size = 65536 + i % 5 * 4096;
        void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(stack != MAP_FAILED && getcontext(&fiber) == 0);
        fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
        makecontext(&fiber, on_fiber, 0);
        swapcontext(&scheduler, &fiber);
        swapcontext(&scheduler, &fiber);
        munmap(stack, size);
        if (i % 2)
            between_fibers();
    }
}

/* Calls `function` with no unwind table, and with `junk` as the frame pointer. */
void call_bare(void (*function)(void), uintptr_t junk);
__asm__(".pushsection .text\n.type call_bare, %function\ncall_bare:\n"
#ifdef __x86_64__
        "push %rbp\nmov %rsi, %rbp\ncall *%rdi\npop %rbp\nret\n"
#else
        "stp x29, x30, [sp, -16]!\nmov x29, x1\nblr x0\nldp x29, x30, [sp], 16\nret\n"
#endif
        ".size call_bare, .-call_bare\n.popsection");

FRAME void under_assembly(void) {
    keep(malloc(11));
}

FRAME void junk_frame_pointer(void) {
    uintptr_t loop[2] = {(uintptr_t)loop, (uintptr_t)under_assembly + 1};
    uintptr_t forbidden = (uintptr_t)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t here = (uintptr_t)loop;
    const uintptr_t junk[] = {0, 1, 4096, forbidden, here, here + 3, here + (1 << 26), UINTPTR_MAX - 7};
    for (size_t i = 0; i < COUNT(junk); i++)
        call_bare(under_assembly, junk[i]);
}

MAIN(CASE(random_walks), CASE(stale_frames), CASE(look_alikes), CASE(from_signal), CASE(deep), CASE(wide_and_deep),
     CASE(fibers), CASE(junk_frame_pointer))

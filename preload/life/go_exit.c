#include "preload/life/go_exit.h"

#include "common/sys.h"
#include "preload/life/finish.h"
#include "preload/state/host.h"
#include "preload/state/state.h"
#include "preload/sys/cpu.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/objects.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { STACK_BYTES = 64 << 10, KEPT_BYTES = 4, CODE_BYTES = 20 };

/* mov 8(%rsp), %edi; mov $SYS_exit_group, %eax; syscall; ret; and padding */
static const char exit_code[] = "\x8b\x7c\x24\x08\xb8\xe7\0\0\0\x0f\x05\xc3\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc";

static char *stack;
static uintptr_t goroutine, goroutine_sp;

static uintptr_t word_at(uintptr_t address) {
    return address && arena_is_readable(address) ? *(const uintptr_t *)address : 0;
}

/* The leak scan must not take the pointers that old calls of C left below the goroutine's frame, or on its thread's own
 * stack, which is dead from g->m->g0->sched.sp on. If Go ever moves those fields, it only finds fewer leaks. */
static void drop_dead_frames(void) {
    enum { M_IN_G = 48, SP_IN_G = 56, LEAST_GOROUTINE_STACK_BYTES = 2048 };
    uintptr_t sp = word_at(word_at(word_at(goroutine + M_IN_G)) + SP_IN_G);
    struct range own = {word_at(goroutine), word_at(goroutine + sizeof(uintptr_t))}; /* g->stack, which cgo fixes */
    if (range_contains(&local.stack, goroutine_sp))
        return;
    if (range_contains(&local.stack, sp))
        local.stack.start = sp;
    if (own.start && range_contains(&own, goroutine_sp) && !(own.start % LEAST_GOROUTINE_STACK_BYTES))
        memset((void *)own.start, 0, goroutine_sp - own.start);
}

static void end(void *status) {
    drop_dead_frames();
    finish_image(ENDING_EXIT, (int)(uintptr_t)status & 0xff);
    SYS(exit_group, status);
}

/* A goroutine's stack may have only some hundred bytes left. A second thread that exits waits for the first. */
static void on_go_exit(unsigned status, uintptr_t current) {
    static WIPED bool taken;
    while (__atomic_exchange_n(&taken, true, __ATOMIC_ACQUIRE))
        SYS(nanosleep, (&(struct timespec){.tv_sec = 1}), NULL);
    goroutine = current;
    goroutine_sp = (uintptr_t)__builtin_frame_address(0);
    cpu_call_on_stack((void *)(uintptr_t)status, end, stack + STACK_BYTES);
}

/* With: mov %r14, %rsi; movabs $target, %rax; jmp *%rax */
static void replace(char *code) {
    const struct __attribute__((packed)) {
        char moves[5];
        void (*target)(unsigned, uintptr_t);
        char jump[2];
    } jump = {{'\x4c', '\x89', '\xf6', '\x48', '\xb8'}, on_go_exit, {'\xff', '\xe0'}};
    uintptr_t page = (uintptr_t)code & ~(getauxval(AT_PAGESZ) - 1);
    size_t length = (uintptr_t)code + CODE_BYTES - page;
    stack = arena_map(STACK_BYTES);
    /* It stays executable, since a policy that forbids writing to code might not let it become so again. */
    if (!stack || SYS(mprotect, page, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return;
    memcpy(code + KEPT_BYTES, &jump, sizeof(jump));
    SYS(mprotect, page, length, PROT_READ | PROT_EXEC);
}

void go_exit_redirect(void) {
    SLOW_PATH_SCOPE();
    struct object object;
    size_t count = 0;
    uintptr_t way_in = strcmp(CPU_NAME, "x86_64") ? 0 : host.go_entry;
    const ElfW(Phdr) *segment = way_in && objects_find(way_in, &object) ? objects_segments(&object, &count) : NULL;
    for (; count > 0; count--, segment++) {
        bool is_code = segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X);
        const void *start = (const void *)(object.map->l_addr + segment->p_vaddr);
        char *code = is_code ? (char *)memmem(start, segment->p_filesz, exit_code, CODE_BYTES) : NULL;
        if (code)
            replace(code);
    }
}

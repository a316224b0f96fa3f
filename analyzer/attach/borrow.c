#include "analyzer/attach/borrow.h"

#include "analyzer/attach/stubs.h"
#include "analyzer/base/error.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { MOST_VECTOR_BYTES = 1 << 14, LEAST_VECTOR_BYTES = 576, DESCRIPTION_AT = 464, IN_USE_AT = 512, VECTOR_LEAF = 13 };
enum { DIRECTION_FLAG = 0x400, NO_SUCH_STACK_FLAGS = 0x7f };

static const uint64_t faults =
    1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) | 1 << (SIGILL - 1) | 1 << (SIGFPE - 1) | 1U << (SIGSYS - 1);

/* By this one glibc spreads setuid, while it holds a lock that dlopen needs. */
static const uint64_t setxid = UINT64_C(1) << __SIGRTMIN;

/* Adds the words by which rt_sigreturn knows the vector registers, and returns the size. */
static size_t describe_vectors(uint8_t *bytes) {
    struct _fpx_sw_bytes description = {.magic1 = FP_XSTATE_MAGIC1, .xstate_size = LEAST_VECTOR_BYTES};
    memcpy(&description.xstate_bv, bytes + IN_USE_AT, sizeof(description.xstate_bv));
    for (unsigned feature = 2; feature < 64; feature++) {
        unsigned size = 0, offset = 0, unused = 0;
        if (description.xstate_bv >> feature & 1 &&
            __get_cpuid_count(VECTOR_LEAF, feature, &size, &offset, &unused, &unused))
            description.xstate_size = MAX(description.xstate_size, MIN(offset + size, (unsigned)MOST_VECTOR_BYTES));
    }
    description.xstate_bv |= 3;
    description.extended_size = description.xstate_size + FP_XSTATE_MAGIC2_SIZE;
    memcpy(bytes + DESCRIPTION_AT, &description, sizeof(description));
    memcpy(bytes + description.xstate_size, &(uint32_t){FP_XSTATE_MAGIC2}, FP_XSTATE_MAGIC2_SIZE);
    return description.extended_size;
}

/* rt_sigreturn makes the kernel forget a call that it was restarting, but glibc's code still has its number. */
static uint64_t number_before(const struct borrowed *borrowed, uint64_t pc) {
    struct __attribute__((packed)) {
        uint8_t move;
        uint32_t number;
        uint16_t call;
    } code = {0};
    target_read(borrowed->target, pc - sizeof(code), &code, sizeof(code));
    return code.move == 0xb8 ? code.number : SYS_restart_syscall;
}

/* rt_sigreturn restarts no call, and leaves the alternate stack alone if the frame's is invalid. */
static ucontext_t make_context(const struct borrowed *borrowed, uint64_t vectors) {
    struct user_regs_struct saved = borrowed->tracee.registers;
    if (tracee_is_asleep(&borrowed->tracee)) {
        saved.rax = saved.orig_rax == SYS_restart_syscall ? number_before(borrowed, saved.rip) : saved.orig_rax;
        saved.rip -= CALL_BYTES;
    }
    const uint64_t words[] = {saved.r8,
                              saved.r9,
                              saved.r10,
                              saved.r11,
                              saved.r12,
                              saved.r13,
                              saved.r14,
                              saved.r15,
                              saved.rdi,
                              saved.rsi,
                              saved.rbp,
                              saved.rbx,
                              saved.rdx,
                              saved.rax,
                              saved.rcx,
                              saved.rsp,
                              saved.rip,
                              saved.eflags,
                              saved.cs | saved.ss << 48};
    ucontext_t context = {.uc_stack.ss_flags = NO_SUCH_STACK_FLAGS, .uc_mcontext.fpregs = (void *)vectors};
    memcpy(context.uc_mcontext.gregs, words, sizeof(words));
    context.uc_sigmask.__val[0] = borrowed->mask;
    return context;
}

static bool lay_frame(struct borrowed *borrowed) {
    const struct target *target = borrowed->target;
    int tid = borrowed->tracee.tid;
    uint8_t bytes[MOST_VECTOR_BYTES + FP_XSTATE_MAGIC2_SIZE] = {0};
    struct iovec saved = {bytes, MOST_VECTOR_BYTES};
    if (!stubs_address(target, stubs_start) || ptrace(PTRACE_GETREGSET, tid, (long)NT_X86_XSTATE, &saved) != 0 ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof(borrowed->mask), &borrowed->mask) != 0)
        return false;
    g_autoptr(GBytes) kept = g_bytes_new(bytes, saved.iov_len);
    size_t size = describe_vectors(bytes);
    uint64_t vectors = (borrowed->tracee.registers.rsp - STUBS_RED_ZONE_BYTES - size) / 64 * 64;
    ucontext_t context = make_context(borrowed, vectors);
    borrowed->frame = (vectors - sizeof(context)) / 16 * 16;
    target_grow_stack(tid, borrowed->frame - sizeof(uint64_t));
    if (!target_write(target, vectors, bytes, size) ||
        !target_write(target, borrowed->frame, &context, sizeof(context)) ||
        !target_write(target, borrowed->frame - sizeof(uint64_t), &(uint64_t){stubs_address(target, stubs_start)},
                      sizeof(uint64_t)))
        return false;
    borrowed->vectors = g_steal_pointer(&kept);
    return true;
}

/* Returns an error number. A fault in the call is kept from the host. */
static int await_return(const struct borrowed *borrowed, struct user_regs_struct *registers) {
    int tid = borrowed->tracee.tid;
    for (int status = 0, number = 0;;) {
        int error = ptrace(PTRACE_SYSCALL, tid, NULL, (long)number) != 0
                        ? ESRCH
                        : tracee_await_any(borrowed->target, tid, &status);
        if (error)
            return error;
        number = WSTOPSIG(status) == SYSTEM_CALL_STOP || status >> 16 ? 0 : WSTOPSIG(status);
        siginfo_t info = {0};
        if (number && faults >> (number - 1) & 1 && ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 &&
            info.si_code > 0)
            return EFAULT;
        if (WSTOPSIG(status) == SYSTEM_CALL_STOP && ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0 &&
            stubs_are_at(borrowed->target, registers->rip, stubs_returned) && (long)registers->rax != -ENOSYS)
            return 0;
    }
}

/* The registers change before the mask does, since the frame is what would bring the mask back. */
static uint64_t call(struct borrowed *borrowed, uint64_t function, const uint64_t arguments[6]) {
    struct user_regs_struct registers = borrowed->tracee.registers;
    uint64_t mask = ~(faults | setxid) | borrowed->mask;
    unsigned long long *const fields[] = {&registers.rdi, &registers.rsi, &registers.rdx,
                                          &registers.rcx, &registers.r8,  &registers.r9};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        *fields[i] = arguments[i];
    registers.rip = function;
    registers.rsp = borrowed->frame - sizeof(uint64_t);
    registers.rax = 0;
    registers.orig_rax = UINT64_MAX;
    registers.eflags &= ~(uint64_t)DIRECTION_FLAG;
    if (!borrowed->failure && (!function || ptrace(PTRACE_SETREGS, borrowed->tracee.tid, NULL, &registers) != 0 ||
                               ptrace(PTRACE_SETSIGMASK, borrowed->tracee.tid, sizeof(mask), &mask) != 0))
        borrowed->failure = function ? ESRCH : ENOSYS;
    borrowed->failure = borrowed->failure ?: await_return(borrowed, &registers);
    return borrowed->failure ? 0 : registers.rdi;
}

uint64_t borrow_call(struct borrowed *borrowed, uint64_t function, const uint64_t arguments[6]) {
    if (!borrowed->vectors && !borrowed->failure) {
        borrowed->failure = lay_frame(borrowed) ? 0 : ENOSPC;
        borrowed->errno_address = call(borrowed, target_find_in_glibc(borrowed->target, "__errno_location"), arguments);
        target_read(borrowed->target, borrowed->errno_address, &borrowed->saved_errno, sizeof(int));
    }
    return call(borrowed, function, arguments);
}

uint64_t borrow_copy(struct borrowed *borrowed, const void *bytes, size_t size) {
    uint64_t address = BORROW_CALL(borrowed, target_find_in_glibc(borrowed->target, "mmap"), 0, MAX(size, 1),
                                   PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    if (!borrowed->failure && (address == UINT64_MAX || !target_write(borrowed->target, address, bytes, size)))
        borrowed->failure = ENOMEM;
    return borrowed->failure ? 0 : address;
}

void borrow_drop(struct borrowed *borrowed, uint64_t address, size_t size) {
    BORROW_CALL(borrowed, target_find_in_glibc(borrowed->target, "munmap"), address, MAX(size, 1));
}

bool borrow_check(const struct borrowed *borrowed, GError **error) {
    switch (borrowed->failure) {
    case 0:
        return true;
    case ESRCH:
        return error_set(error, "it has ended, or has started another program");
    case ETIMEDOUT:
        return error_set(error, "its thread %d is held up in a call for libprof, and will go on when that returns",
                         borrowed->tracee.tid);
    default:
        return error_set(error, "its thread %d could not call libprof: %s", borrowed->tracee.tid,
                         g_strerror(borrowed->failure));
    }
}

/* Only from a stop like the first does the kernel restart a call, with the time that it had left. */
static void put_back(struct borrowed *borrowed) {
    int tid = borrowed->tracee.tid;
    int status = 0;
    size_t size = 0;
    const void *vectors = g_bytes_get_data(borrowed->vectors, &size);
    target_write(borrowed->target, borrowed->errno_address, &borrowed->saved_errno, sizeof(int));
    tracee_interrupt(&borrowed->tracee);
    if (ptrace(PTRACE_CONT, tid, NULL, 0L) != 0 || tracee_await_any(borrowed->target, tid, &status) != 0)
        return;
    ptrace(PTRACE_SETREGSET, tid, (long)NT_X86_XSTATE, &(struct iovec){(void *)vectors, size});
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(borrowed->mask), &borrowed->mask);
}

void borrow_end(struct borrowed *borrowed) {
    if (borrowed->vectors && borrowed->failure != ETIMEDOUT && borrowed->failure != ESRCH)
        put_back(borrowed);
    borrowed->tracee.is_stopped &= borrowed->failure != ETIMEDOUT && borrowed->failure != ESRCH;
    g_clear_pointer(&borrowed->vectors, g_bytes_unref);
    tracee_release(borrowed->target, &borrowed->tracee);
}

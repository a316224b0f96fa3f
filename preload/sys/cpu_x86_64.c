#include "preload/sys/cpu.h"

#include <string.h>
#include <sys/syscall.h>

__asm__(".pushsection .text\n"
        ".globl cpu_call_on_stack\n"
        ".hidden cpu_call_on_stack\n"
        ".type cpu_call_on_stack, @function\n"
        "cpu_call_on_stack:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    call *%rsi\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size cpu_call_on_stack, . - cpu_call_on_stack\n"
        ".globl cpu_start_thread\n"
        ".hidden cpu_start_thread\n"
        ".type cpu_start_thread, @function\n"
        "cpu_start_thread:\n"
        "    .cfi_startproc\n"
        "    mov %rcx, %r10\n"
        "    mov %r9, %rax\n"
        "    mov 8(%rsp), %r9\n"
        "    syscall\n"
        "    test %rax, %rax\n"
        "    jz 1f\n"
        "    ret\n"
        "1:  .cfi_undefined %rip\n"
        "    xor %ebp, %ebp\n"
        "    mov %r9, %rdi\n"
        "    call *(%r9)\n"
        "    xor %edi, %edi\n"
        "    mov $60, %eax # exit\n"
        "    syscall\n"
        "    hlt\n"
        "    .cfi_endproc\n"
        ".size cpu_start_thread, . - cpu_start_thread\n"
        ".globl cpu_enter_handler\n"
        ".hidden cpu_enter_handler\n"
        ".type cpu_enter_handler, @function\n"
        "cpu_enter_handler:\n"
        "    mov 16(%rsp), %rbp\n"
        "    lea -8(%rdx), %rsp\n"
        "    jmp *%r9\n"
        ".size cpu_enter_handler, . - cpu_enter_handler\n"
        "leave_signal:\n" /* the vectors' state, the mask, and the general registers */
        "    mov 472(%rdi), %eax\n"
        "    mov %rdx, %rbx\n"
        "    mov 476(%rdi), %edx\n"
        "    xrstor64 (%rdi)\n"
        "    mov $14, %eax\n" /* rt_sigprocmask(SIG_SETMASK, mask, NULL, 8) */
        "    mov $2, %edi\n"
        "    xor %edx, %edx\n"
        "    mov $8, %r10d\n"
        "    syscall\n"
        "    mov %rbx, %rsp\n"
        "    pop %r8; pop %r9; pop %r10; pop %r11; pop %r12; pop %r13; pop %r14; pop %r15\n"
        "    pop %rdi; pop %rsi; pop %rbp; pop %rbx; pop %rdx; pop %rax\n"
        "    mov 16(%rsp), %rcx\n" /* a system call does not keep it */
        "    mov 8(%rsp), %rsp\n"
        "    jmp *%rcx\n"
        ".popsection\n");

__attribute__((visibility("hidden"))) void leave_signal(const void *vectors, const sigset_t *mask,
                                                        const greg_t *registers);

enum { XSAVE_MAGIC = 0x46505853, MAGIC_WORD = 116, SIZE_WORD = 120 };

void cpu_keep_restart(const ucontext_t *context) {
    const greg_t *saved = context->uc_mcontext.gregs;
    const uint32_t *vectors = (const void *)context->uc_mcontext.fpregs;
    bool was_disarmed = context->uc_stack.ss_flags < 0; /* SS_AUTODISARM, which only the kernel can undo */
    if (saved[REG_RAX] == SYS_restart_syscall && saved[REG_RIP] + CPU_SYSTEM_CALL_BYTES == saved[REG_RCX] &&
        cpu_is_system_call((uintptr_t)saved[REG_RIP]) && vectors && vectors[MAGIC_WORD] == XSAVE_MAGIC && !was_disarmed)
        leave_signal(vectors, &context->uc_sigmask, saved);
}

void cpu_move_context(ucontext_t *context, uintptr_t shift) {
    if (context->uc_mcontext.fpregs)
        context->uc_mcontext.fpregs = (fpregset_t)((uintptr_t)context->uc_mcontext.fpregs + shift);
}

bool cpu_is_signal_return(uintptr_t return_address) {
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t code[CPU_SIGNAL_RETURN_BYTES] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    return !memcmp((const void *)return_address, code, sizeof(code));
}

bool cpu_is_linker_stub(uintptr_t address) {
    (void)address;
    return false;
}

unsigned cpu_frameless_bytes(uintptr_t return_address) {
    /* add $N, %rsp; ret */
    const uint8_t *code = (const uint8_t *)return_address;
    bool in_page = (return_address - 1) % 4096 < 4096 - 5;
    return in_page && !memcmp(code, "\x48\x83\xc4", 3) && code[3] < 0x80 && code[4] == 0xc3 ? code[3] : 0;
}

uintptr_t cpu_fiber_return_address(void) {
    uintptr_t stack[16] = {0};
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof(stack)}};
    makecontext(&context, NULL, 0);
    return *(const uintptr_t *)context.uc_mcontext.gregs[REG_RSP];
}

bool cpu_is_system_call(uintptr_t address) {
    return !memcmp((const void *)address, "\x0f\x05", CPU_SYSTEM_CALL_BYTES);
}

long cpu_call_result(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_RAX];
}

bool cpu_has_call_arguments(const ucontext_t *context, const uintptr_t *arguments) {
    const greg_t *saved = context->uc_mcontext.gregs;
    const greg_t held[] = {saved[REG_RDI], saved[REG_RSI], saved[REG_RDX],
                           saved[REG_R10], saved[REG_R8],  saved[REG_R9]};
    return !memcmp(held, arguments, sizeof(held));
}

void cpu_repeat_call(ucontext_t *context, uintptr_t number, const uintptr_t *arguments) {
    (void)arguments;
    context->uc_mcontext.gregs[REG_RAX] = (greg_t)number;
    context->uc_mcontext.gregs[REG_RIP] -= CPU_SYSTEM_CALL_BYTES;
}

/* libc's system calls are functions, and no call keeps a vector register. */
struct cpu_saved cpu_saved_in(const ucontext_t *context, bool at_system_call) {
    enum { MAX_VECTOR_BYTES = 2688 /* up to zmm31 */ };
    const uint32_t *state = (const void *)context->uc_mcontext.fpregs;
    struct cpu_saved saved = {context->uc_mcontext.gregs, state, REG_RIP * sizeof(greg_t), 0};
    if (state && !at_system_call)
        saved.vector_bytes = state[MAGIC_WORD] == XSAVE_MAGIC ? MIN(state[SIZE_WORD], (uint32_t)MAX_VECTOR_BYTES)
                                                              : sizeof(*context->uc_mcontext.fpregs);
    return saved;
}

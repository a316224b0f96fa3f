#include "preload/sys/cpu.h"

#include <string.h>

__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl cpu_call_on_stack\n"
        ".hidden cpu_call_on_stack\n"
        ".type cpu_call_on_stack, %function\n"
        "cpu_call_on_stack:\n"
        "    .cfi_startproc\n"
        "    hint 34 // bti c\n"
        "    stp x29, x30, [sp, -16]!\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset x29, -16\n"
        "    .cfi_offset x30, -8\n"
        "    mov x29, sp\n"
        "    .cfi_def_cfa_register x29\n"
        "    mov sp, x2\n"
        "    blr x1\n"
        "    mov sp, x29\n"
        "    ldp x29, x30, [sp], 16\n"
        "    .cfi_def_cfa sp, 0\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size cpu_call_on_stack, . - cpu_call_on_stack\n"
        ".globl cpu_start_thread\n"
        ".hidden cpu_start_thread\n"
        ".type cpu_start_thread, %function\n"
        "cpu_start_thread:\n"
        "    .cfi_startproc\n"
        "    hint 34 // bti c\n"
        "    mov x8, x5\n"
        "    svc 0\n"
        "    cbz x0, 1f\n"
        "    ret\n"
        "1:  .cfi_undefined x30\n"
        "    mov x29, 0\n"
        "    mov x0, x6\n"
        "    ldr x1, [x6]\n"
        "    blr x1\n"
        "    mov x0, 0\n"
        "    mov x8, 93 // exit\n"
        "    svc 0\n"
        "    brk 0\n"
        "    .cfi_endproc\n"
        ".size cpu_start_thread, . - cpu_start_thread\n"
        ".globl cpu_enter_handler\n"
        ".hidden cpu_enter_handler\n"
        ".type cpu_enter_handler, %function\n"
        "cpu_enter_handler:\n"
        "    hint 34 // bti c\n"
        "    mov sp, x1\n"
        "    mov x16, x5\n"
        "    mov x30, x6\n"
        "    mov x29, x7\n"
        "    br x16\n"
        ".size cpu_enter_handler, . - cpu_enter_handler\n"
        ".popsection\n");

/* Registers that do not fit the context, as with wide vectors, lie behind it, and one of its records points there. */
void cpu_move_context(ucontext_t *context, uintptr_t shift) {
    enum { EXTRA_RECORD = 0x45585401 };
    struct record {
        uint32_t magic, size;
        uint64_t address;
    } *record = (void *)context->uc_mcontext.__reserved;
    while (record->magic && record->magic != EXTRA_RECORD)
        record = (void *)((char *)record + record->size);
    if (record->magic)
        record->address += shift;
}

bool cpu_is_signal_return(uintptr_t return_address) {
    /* mov x8, SYS_rt_sigreturn; svc 0 */
    static const uint32_t code[CPU_SIGNAL_RETURN_BYTES / sizeof(uint32_t)] = {0xd2801168, 0xd4000001};
    return !memcmp((const void *)return_address, code, sizeof(code));
}

bool cpu_is_linker_stub(uintptr_t address) {
    /* adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; br x17 */
    enum { STUB_INSTRUCTIONS = 4, SMALLEST_PAGE_BYTES = 4096 };
    const uint32_t *code = (const uint32_t *)address;
    for (unsigned i = 0; i < STUB_INSTRUCTIONS && address % sizeof(*code) == 0; i++) {
        if (code[i] == 0xd61f0220)
            return true;
        if ((uintptr_t)&code[i + 1] % SMALLEST_PAGE_BYTES == 0)
            break;
    }
    return false;
}

/* Code that calls must save the link register, and does so in a frame record. */
unsigned cpu_frameless_bytes(uintptr_t return_address) {
    (void)return_address;
    return 0;
}

uintptr_t cpu_fiber_return_address(void) {
    uintptr_t stack[16];
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof(stack)}};
    makecontext(&context, NULL, 0);
    return context.uc_mcontext.regs[CPU_DWARF_LINK];
}

bool cpu_is_system_call(uintptr_t address) {
    return *(const uint32_t *)address == 0xd4000001; /* svc 0 */
}

long cpu_call_result(const ucontext_t *context) {
    return (long)context->uc_mcontext.regs[0];
}

/* The result has taken the place of the first. */
/* The analyzer stops no thread on this processor. */
void cpu_keep_restart(const ucontext_t *context) {
    (void)context;
}

bool cpu_has_call_arguments(const ucontext_t *context, const uintptr_t *arguments) {
    return !memcmp(&context->uc_mcontext.regs[1], &arguments[1], 5 * sizeof(*arguments));
}

void cpu_repeat_call(ucontext_t *context, uintptr_t number, const uintptr_t *arguments) {
    context->uc_mcontext.regs[8] = number;
    context->uc_mcontext.regs[0] = arguments[0];
    context->uc_mcontext.pc -= CPU_SYSTEM_CALL_BYTES;
}

/* The vector registers are the context's first record, after a head of 16 bytes. A call keeps v8 to v15. */
struct cpu_saved cpu_saved_in(const ucontext_t *context, bool at_system_call) {
    const size_t vector_bytes = 16;
    const mcontext_t *saved = &context->uc_mcontext;
    const unsigned char *vectors = saved->__reserved + 16;
    return (struct cpu_saved){saved->regs, at_system_call ? vectors + 8 * vector_bytes : vectors, sizeof(saved->regs),
                              (at_system_call ? 8 : 32) * vector_bytes};
}

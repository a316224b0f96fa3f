/* Included by cpu.h only. */
#pragma once

#define CPU_NAME "aarch64"
#define CPU_CONDITIONS_VERSION "GLIBC_2.17"
#define CPU_SPAWN_VERSION "GLIBC_2.17"
#define CPU_OLD_QUICK_EXIT_VERSION "GLIBC_2.17"
#define CPU_TICK_SOURCE "" /* none: on some chips the kernel traps a read of the counter */

enum {
    CPU_FREE_SPIN_LOCK = 0,
    CPU_DWARF_FP = 29,
    CPU_DWARF_PC = 32,
    CPU_DWARF_LINK = 30,
    CPU_SIGNAL_CONTEXT_OFFSET = 128, /* past the siginfo_t */
    CPU_SIGNAL_RETURN_BYTES = 8,
    CPU_RETURN_ADDRESS_BYTES = 0,
    CPU_RED_ZONE_BYTES = 0,
    CPU_SYSTEM_CALL_BYTES = 4,
    CPU_TLS_FOLLOWS_DESCRIPTOR = true,
    CPU_KEPT_REGISTER_COUNT = 19,
    CPU_SIGNS_RETURN_ADDRESSES = true,
    CPU_FRAME_RECORD_FLOATS = true,     /* it may lie anywhere in its frame, not just at the top */
    CPU_FRAME_RECORD_REACH_WORDS = 128, /* how far below its caller's stack pointer a wrapper's may lie */
    CPU_JUMP_SP_WORD = 13,              /* of a jmp_buf */
    CPU_JUMP_ROTATION = 0,
    CPU_CLONE3_GLIBC = 38, /* the minor version from which pthread_create tries clone3 */
};

#define CPU_CLONE_ARGUMENTS(clone, sp) (clone).flags, sp, (clone).parent_tid, (clone).tls, (clone).child_tid

/* The DWARF numbers of the registers that a call keeps. */
#define CPU_KEPT_REGISTERS 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79

/* clang's __builtin_dwarf_cfa gives the frame record's address instead. */
#if !defined(__clang__)
#define cpu_entry_sp __builtin_dwarf_cfa
#elif __has_builtin(__builtin_sponentry)
#define cpu_entry_sp __builtin_sponentry
#else
void *cpu_entry_sp(void) __asm__("llvm.sponentry.p0i8");
#endif

#define CALLER(name)                                                                                                   \
    (&(const struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)cpu_entry_sp(),                         \
                            __builtin_frame_address(0), name})

/* Takes off a pointer authentication code. On a processor that has none, the instruction does nothing. */
INLINE uintptr_t cpu_strip_return_address(uintptr_t address) {
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint 7 // xpaclri" : "+r"(link));
    return link;
}

/* Cheaper, for comparing words of the stack: the low 48 bits, which tell any two addresses apart. */
INLINE uintptr_t cpu_address_bits(uintptr_t word) {
    return word & (UINTPTR_MAX >> 16);
}

/* Exports a function that jumps through a hidden pointer, and so leaves all arguments as they are. */
#define CPU_EXPORT_JUMP(name, pointer)                                                                                 \
    __asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.type " #name ", %function\n" #name                      \
            ":\n.cfi_startproc\nhint 34\n"                                                                             \
            "adrp x16, " #pointer "\nldr x16, [x16, :lo12:" #pointer "]\nbr x16\n.cfi_endproc\n.size " #name           \
            ", . - " #name "\n.popsection")

INLINE struct registers cpu_registers_of(const ucontext_t *context) {
    const mcontext_t *saved = &context->uc_mcontext;
    return (struct registers){saved->pc, saved->sp, saved->regs[CPU_DWARF_FP], saved->regs[CPU_DWARF_LINK]};
}

INLINE uintptr_t cpu_stack_pointer(void) {
    uintptr_t sp;
    __asm__ volatile("mov %0, sp" : "=r"(sp));
    return sp;
}

INLINE uintptr_t cpu_thread_pointer(void) {
    uintptr_t pointer;
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

INLINE uint64_t cpu_ticks(void) {
    return 0;
}

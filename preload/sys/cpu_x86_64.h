/* Included by cpu.h only. */
#pragma once

#define CPU_NAME "x86_64"
#define CPU_CONDITIONS_VERSION "GLIBC_2.3.2"
#define CPU_SPAWN_VERSION "GLIBC_2.15"
#define CPU_OLD_SPAWN_VERSION "GLIBC_2.2.5"
#define CPU_OLD_QUICK_EXIT_VERSION "GLIBC_2.10"
#define CPU_TICK_SOURCE "tsc" /* the kernel's name for cpu_ticks */

enum {
    CPU_FREE_SPIN_LOCK = 1, /* the value of an unlocked pthread_spinlock_t */
    CPU_DWARF_FP = 6,
    CPU_DWARF_PC = 16,
    CPU_DWARF_LINK = -1,
    CPU_SIGNAL_CONTEXT_OFFSET = 0, /* of the ucontext_t from the stack pointer, when a handler returns */
    CPU_SIGNAL_RETURN_BYTES = 9,
    CPU_RETURN_ADDRESS_BYTES = 8, /* that a call pushes */
    CPU_RED_ZONE_BYTES = 128,
    CPU_SYSTEM_CALL_BYTES = 2,
    CPU_TLS_FOLLOWS_DESCRIPTOR = false,
    CPU_KEPT_REGISTER_COUNT = 6,
    CPU_SIGNS_RETURN_ADDRESSES = false,
    CPU_FRAME_RECORD_FLOATS = false,
    CPU_FRAME_RECORD_REACH_WORDS = 2,
    CPU_JUMP_SP_WORD = 6, /* of a jmp_buf */
    CPU_JUMP_ROTATION = 17,
    CPU_CLONE3_GLIBC = 34, /* the minor version from which pthread_create tries clone3 */
};

#define CPU_CLONE_ARGUMENTS(clone, sp) (clone).flags, sp, (clone).parent_tid, (clone).child_tid, (clone).tls

/* The DWARF numbers of the registers that a call keeps. */
#define CPU_KEPT_REGISTERS 3, 6, 12, 13, 14, 15

#define CALLER(name)                                                                                                   \
    (&(const struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_frame_address(0) + 16,        \
                            __builtin_frame_address(0), name})

/* Exports a function that jumps through a hidden pointer, and so leaves all arguments as they are. */
#define CPU_EXPORT_JUMP(name, pointer)                                                                                 \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n.cfi_startproc\nendbr64\n"  \
            "jmp *" #pointer "(%rip)\n.cfi_endproc\n.size " #name ", . - " #name "\n.popsection")

INLINE struct registers cpu_registers_of(const ucontext_t *context) {
    const greg_t *saved = context->uc_mcontext.gregs;
    return (struct registers){(uintptr_t)saved[REG_RIP], (uintptr_t)saved[REG_RSP], (uintptr_t)saved[REG_RBP], 0};
}

INLINE uintptr_t cpu_strip_return_address(uintptr_t address) {
    return address;
}

INLINE uintptr_t cpu_address_bits(uintptr_t word) {
    return word;
}

INLINE uintptr_t cpu_stack_pointer(void) {
    uintptr_t sp;
    __asm__ volatile("mov %%rsp, %0" : "=r"(sp));
    return sp;
}

INLINE uintptr_t cpu_thread_pointer(void) {
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

INLINE uint64_t cpu_ticks(void) {
    return __builtin_ia32_rdtsc();
}

#include "common/stubs.h"

#include <stddef.h>

#define AT(field, offset) _Static_assert(offsetof(struct stubs_frame, field) == (offset), #field)
AT(pc, 48);
AT(done, 56);
AT(call, 64);
AT(timed_out, 72);
AT(descriptor, 80);
AT(broken, 88);
AT(queued_bytes, 92);
_Static_assert(sizeof(struct stubs_call) == 64 && offsetof(struct stubs_call, whole) == 56, "a call");
_Static_assert(sizeof(struct stubs_frame) + STUBS_RED_ZONE_BYTES == 512, "the frame");

#define LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"

/* A system call keeps every register but rax, rcx and r11, and so does this. */
// clang-format off
__asm__(".pushsection .text\n"
        LABEL(stubs_start)
        "    mov %rax, %rdi\n"
        "    mov $39, %eax\n" /* getpid */
        "    syscall\n"
        LABEL(stubs_returned)
        "    mov $15, %eax\n" /* rt_sigreturn */
        "    syscall\n"

        "    .cfi_startproc\n"
        "    .cfi_def_cfa_offset 512\n"
        "    .cfi_offset %rip, 48 - 512\n"
        "    nop\n" /* an unwinder may look one byte before the pc */
        "    syscall\n"
        LABEL(stubs_polled)
        "    test %rax, %rax\n"
        "    cmovz 72(%rsp), %rax\n"
        "    jle 2f\n"
        "    movzwl 86(%rsp), %eax\n"
        "    not %eax\n"
        "    test %eax, 88(%rsp)\n"
        "    jnz 1f\n"
        "    cmpw $1, 84(%rsp)\n" /* POLLIN */
        "    jne 3f\n"
        "    mov $16, %eax\n" /* ioctl(fd, FIONREAD, &queued_bytes) */
        "    mov 80(%rsp), %edi\n"
        "    mov $0x541b, %esi\n"
        "    lea 92(%rsp), %rdx\n"
        "    syscall\n"
        "    cmpl $0, 92(%rsp)\n"
        "    je 3f\n"
        "1:  mov 64(%rsp), %rcx\n"
        "    mov (%rcx), %rax\n"
        "    mov 8(%rcx), %rdi\n"
        "    mov 16(%rcx), %rsi\n"
        "    mov 24(%rcx), %rdx\n"
        "    mov 32(%rcx), %r10\n"
        "    mov 40(%rcx), %r8\n"
        "    mov 48(%rcx), %r9\n"
        "    syscall\n"
        LABEL(stubs_called)
        "    test %rax, %rax\n"
        "    js 2f\n"
        "    add %rax, 56(%rsp)\n"
        "    mov 64(%rsp), %rcx\n"
        "    addq $64, 64(%rsp)\n"
        "    cmp 56(%rcx), %rax\n"
        "    je 1b\n"
        "2:  cmpq $0, 56(%rsp)\n"
        "    je 4f\n"
        "3:  mov 56(%rsp), %rax\n"
        "4:  mov (%rsp), %rdi\n"
        "    mov 8(%rsp), %rsi\n"
        "    mov 16(%rsp), %rdx\n"
        "    mov 24(%rsp), %r10\n"
        "    mov 32(%rsp), %r8\n"
        "    mov 40(%rsp), %r9\n"
        "    mov 48(%rsp), %rcx\n"
        "    add $512, %rsp\n"
        "    .cfi_def_cfa_offset 0\n"
        "    .cfi_register %rip, %rcx\n"
        "    jmp *%rcx\n"
        "    .cfi_endproc\n"
        LABEL(stubs_end)
        ".popsection\n");
// clang-format on

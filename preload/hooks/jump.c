/* longjmp's family. A jump out of a signal handler ends the wrapper that the handler interrupted. */
#include "preload/hooks/wrapper.h"
#include "preload/sys/signal_stack.h"

#include <setjmp.h>

static uintptr_t guarded_sp(const void *buffer) {
    uintptr_t word = ((const uintptr_t *)buffer)[CPU_JUMP_SP_WORD];
    return word >> CPU_JUMP_ROTATION | word << (-CPU_JUMP_ROTATION & 63);
}

/* glibc mixes a secret into the stack pointer that it saves. A buffer of our own shows it. */
static OUT_OF_LINE uintptr_t target_sp(const void *buffer) {
    jmp_buf own;
    (void)_setjmp(own);
    return guarded_sp(buffer) ^ guarded_sp(own) ^ cpu_stack_pointer();
}

#define JUMPS(name)                                                                                                    \
    ANY_WRAPPER(name) {                                                                                                \
        gate_note_jump(CALLER(NULL), target_sp((const void *)a));                                                      \
        return ANY_REAL(name)(ANY_ARGUMENTS);                                                                          \
    }

JUMPS(longjmp)
JUMPS(_longjmp)
JUMPS(siglongjmp)

/* It refuses to jump down the address space, unless the kernel says that this is an alternate stack. */
ANY_WRAPPER(__longjmp_chk) {
    gate_note_jump(CALLER(NULL), target_sp((const void *)a));
    return (signal_stack_is_on_hosts() ? ANY_REAL(siglongjmp) : ANY_REAL(__longjmp_chk))(ANY_ARGUMENTS);
}

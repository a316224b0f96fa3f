/* Only in the checking build, libprof-check.so: compares every stack with what libunwind finds by itself. */
#define UNW_LOCAL_ONLY

#include "common/sys.h"
#include "common/text.h"
#include "preload/sys/log.h"
#include "preload/sys/real.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/code.h"
#include "preload/unwind/stacks.h"
#include "preload/unwind/unwinder.h"

#include <errno.h>
#include <fcntl.h>
#include <libunwind.h>
#include <unistd.h>

enum { MAX_CHECKED_FRAMES = 2048, FIRST_HIGH_FD = 900 };

/* On aarch64, libunwind 1.8 leaves out a thread's first frame, whose frame pointer is 0. */
enum { ORACLE_STOPS_SHORT = CPU_DWARF_LINK >= 0 && UNW_VERSION >= UNW_VERSION_CODE(1, 8) };

static WIPED uint64_t checked, differing;

REAL_DECLARE(pipe2);

/* The oracle keeps a pipe. This puts it on descriptors that the host is unlikely to reach. */
EXPORT int pipe2(int descriptors[2], int flags) {
    if (!slow_path_holds_lock())
        return REAL(pipe2)(descriptors, flags);
    int low[2] = {-1, -1};
    long error = SYS(pipe2, low, flags);
    for (int i = 0; i < 2 && !error; i++) {
        descriptors[i] = (int)SYS(fcntl, low[i], F_DUPFD_CLOEXEC, FIRST_HIGH_FD);
        SYS(close, low[i]);
    }
    return error ? -1 : 0;
}

static bool has_frame(uintptr_t address, uint32_t frame) {
    const struct code *code = code_probe(LOAD(code_table), address);
    return code->address && code->frame == frame;
}

static bool agrees(void *const *addresses, int count, uint32_t stack) {
    for (int i = 0; i < count && stack != MARKER_CUT; i++) {
        uintptr_t address = (uintptr_t)addresses[i];
        if (self_contains(address))
            continue;
        uint32_t frame = stacks_at(stack)->frame;
        /* An interrupted instruction is its own address, and libunwind's fast path may have taken one off already. */
        if (stack == MARKER_UNKNOWN || !(has_frame(address - 1, frame) || has_frame(address, frame)))
            return false;
        stack = stacks_at(stack)->parent;
    }
    return stack == MARKER_UNKNOWN || stack == MARKER_CUT ||
           (ORACLE_STOPS_SHORT && stacks_at(stack)->parent == MARKER_UNKNOWN);
}

/* In that case its quick way also gives up at a signed return address. */
static int ask_oracle(void **addresses) {
    if (!ORACLE_STOPS_SHORT)
        return unw_backtrace(addresses, MAX_CHECKED_FRAMES);
    unw_context_t context;
    unw_cursor_t cursor;
    int count = 0;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    while (count < MAX_CHECKED_FRAMES && unw_step(&cursor) > 0)
        unw_get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&addresses[count++]);
    return count;
}

void unwinder_count_check(bool agrees) {
    ADD(checked, 1);
    ADD(differing, !agrees);
}

void unwinder_check(const struct caller *caller, uint32_t stack) {
    void *addresses[MAX_CHECKED_FRAMES];
    int saved_errno = errno;
    slow_path_depth++; /* so that wrappers only forward libunwind's calls */
    int count = ask_oracle(addresses);
    slow_path_depth--;
    errno = saved_errno;
    unwinder_count_check(stacks_at(stack)->frame == code_label(caller->label) &&
                         agrees(addresses, count, stacks_at(stack)->parent));
}

__attribute__((destructor)) static void report(void) {
    char buffer[80];
    struct text line = TEXT_OVER(buffer);
    text_add(&line, "checked ");
    text_add_number(&line, checked);
    text_add(&line, " stacks, ");
    text_add_number(&line, differing);
    LOG(buffer, " differ");
}

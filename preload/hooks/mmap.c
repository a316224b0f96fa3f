/* mmap's family. libc's own calls (thread stacks, malloc's heaps) do not come this way. */
#include "common/private_fds.h"
#include "preload/calls/mapping.h"
#include "preload/calls/memory_lock.h"
#include "preload/hooks/heap.h"
#include "preload/hooks/wrapper.h"
#include "preload/memory/mappings.h"
#include "preload/state/host.h"
#include "preload/sys/areas.h"

#include <unistd.h>

REAL_DECLARE(brk);
REAL_DECLARE(sbrk);

#define MAPS(name, label)                                                                                              \
    REAL_DEFINE(name);                                                                                                 \
    ANY_WRAPPER_ALONE(name) {                                                                                          \
        return mapping_serve(&(struct mapping_call){CALLER(#label), &real_##name, SYS_##label}, ANY_ARGUMENTS);        \
    }

MAPS(mmap, mmap)
MAPS(mmap64, mmap)
MAPS(munmap, munmap)
MAPS(mremap, mremap)
MAPS(mprotect, mprotect)
MAPS(pkey_mprotect, mprotect)
MMAP_FAMILY(OWN_NAME)

EXPORT void *sbrk(intptr_t change) {
    void *old = REAL(sbrk)(change);
    bool is_refused = (intptr_t)old == -1;
    uintptr_t start = (uintptr_t)(is_refused ? REAL(sbrk)(0) : old);
    if (!is_refused || change > 0)
        mapping_note_break(CALLER("sbrk"), start, start + (uintptr_t)change, is_refused);
    return old;
}

/* libc's sbrk may call this one by name, for malloc or for the wrapper above. */
EXPORT int brk(void *end) {
    bool is_libcs = range_contains(&host.libc, (uintptr_t)__builtin_return_address(0));
    void *old = is_libcs ? end : REAL(sbrk)(0);
    int result = REAL(brk)(end);
    if (!is_libcs)
        mapping_note_break(CALLER("brk"), (uintptr_t)old, (uintptr_t)(result ? end : REAL(sbrk)(0)), result != 0);
    return result;
}

ANY_WRAPPER(mlockall) {
    int saved_errno = errno;
    int error = (int)ANY_REAL(mlockall)(ANY_ARGUMENTS) ? errno : 0;
    error = memory_lock_follow_up((int)a, error);
    errno = error ?: saved_errno;
    return error ? -1 : 0;
}

static bool find_end(const struct area *area, void *range) {
    if (area->range.start == ((struct range *)range)->start)
        *(struct range *)range = area->range;
    return area->range.start < ((struct range *)range)->start;
}

static void measure(void *range) {
    if (areas_visit(find_end, range) == PRIVATE_FDS_REFUSED)
        ledger_lose(LOST_MAPPINGS);
}

/* shmctl would tell the size too, but a sandbox may forbid it. */
static struct range segment_at(long address) {
    struct range range = {(uintptr_t)address, (uintptr_t)address};
    if (process.recording && !slow_path_holds_lock())
        slow_path_run(measure, &range);
    return range;
}

ANY_WRAPPER(shmat) {
    long address = ANY_REAL(shmat)(ANY_ARGUMENTS);
    struct range range = address == -1 ? (struct range){0} : segment_at(address);
    if (range.end > range.start)
        mapping_note_attached(CALLER("shmat"), range.start, range.end - range.start);
    return address;
}

ANY_WRAPPER(shmdt) {
    uint64_t serial = mappings_serial();
    struct range range = segment_at(a);
    long result = ANY_REAL(shmdt)(ANY_ARGUMENTS);
    if ((int)result == 0)
        mappings_remove(range, serial);
    return result;
}

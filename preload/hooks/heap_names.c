/* The other ways to reach glibc's allocator: its second names, and look-ups that pass this library by. */
#include "preload/hooks/heap.h"
#include "preload/life/image.h"
#include "preload/sys/redirect.h"
#include "preload/unwind/objects.h"

#include <string.h>

/* An allocator that comes before or after this library may be built on these names, and must not be led back to itself.
 */
static bool is_alias(const struct real *second, const struct real *first) {
    return LOAD(process.started) && host.is_first_malloc && real_function(second) == real_function(first);
}

#define SECOND_NAME(name)                                                                                              \
    REAL_DECLARE(__libc_##name);                                                                                       \
    EXPORT void *second_##name(size_t a, size_t b) __asm__("__libc_" #name);                                           \
    void *second_##name(size_t a, size_t b) {                                                                          \
        if (slow_path_holds_lock() || bootstrap_owns((void *)a) || is_alias(&real___libc_##name, &real_##name))        \
            return own_##name(a, b);                                                                                   \
        return ((allocator_function *)real_function(&real___libc_##name))(a, b);                                       \
    }

SECOND_NAME(malloc)
SECOND_NAME(calloc)
SECOND_NAME(realloc)
SECOND_NAME(free)
SECOND_NAME(memalign)
SECOND_NAME(valloc)
SECOND_NAME(pvalloc)

struct redirection {
    const struct real *real;
    void *wrapper;
};

#define REDIRECTION(name) {&real_##name, own_##name},

static const struct redirection all[] = {HEAP_FAMILY(REDIRECTION) MMAP_FAMILY(REDIRECTION)};

/* By such names glibc's other libraries map their own memory. */
static bool is_private(const char *name) {
    return !strncmp(name, "__", 2) && strncmp(name, "__libc_", 7) != 0;
}

/* The first `count` of all. libc has thousands of functions, so a bit for each hash turns most away at once. */
struct chosen {
    size_t count;
    uint64_t hashes;
};

static uint64_t bit_of(uintptr_t function) {
    return UINT64_C(1) << (function * HASH_MULTIPLIER >> 58);
}

static uintptr_t choose(uintptr_t function, const char *name, const void *context) {
    const struct chosen *chosen = context;
    if (!(chosen->hashes & bit_of(function)))
        return function;
    for (const struct redirection *redirection = all; redirection < all + chosen->count; redirection++)
        if (function == (uintptr_t)redirection->real->function && !is_private(name))
            return (uintptr_t)redirection->wrapper;
    return function;
}

static bool are_all_glibcs(const struct redirection *family, size_t count) {
    while (count && range_contains(&host.libc, (uintptr_t)family[count - 1].real->function))
        count--;
    return !count;
}

/* A library that stands between this one and glibc would be led back to us, and so to itself. */
__attribute__((constructor)) static void redirect_glibc(void) {
    enum { OF_HEAP = COUNT_OF(((struct redirection[]){HEAP_FAMILY(REDIRECTION)})) };
    struct object libc;
    size_t count;
    if (!image_start() || !(ledger.header->settings.events & EVENT_HEAP) || !host.is_first_malloc ||
        host.under_valgrind || !objects_find(host.libc.start, &libc) || !are_all_glibcs(all, OF_HEAP))
        return;
    const ElfW(Phdr) *segments = objects_segments(&libc, &count);
    struct chosen chosen = {are_all_glibcs(all, COUNT_OF(all)) ? COUNT_OF(all) : OF_HEAP, 0};
    for (size_t i = 0; i < chosen.count; i++)
        chosen.hashes |= bit_of((uintptr_t)all[i].real->function);
    redirect_symbols(libc.map, segments, count, choose, &chosen);
}

/* A call that allocation sampling skips sets no flag, so a redirected function inside it would get a second chance. */
#define FLAGGED(name)                                                                                                  \
    static allocator_function *unflagged_##name;                                                                       \
    static void *flagged_##name(size_t a, size_t b) {                                                                  \
        bool nested = local.in_allocator;                                                                              \
        local.in_allocator = true;                                                                                     \
        void *block = unflagged_##name(a, b);                                                                          \
        local.in_allocator = nested;                                                                                   \
        return block;                                                                                                  \
    }

#define SKIPPED_FAMILY(ROW) ROW(malloc) ROW(calloc) ROW(realloc)
#define FLAG(name) unflagged_##name = real_##name.function, STORE(real_##name.function, (void *)flagged_##name);
SKIPPED_FAMILY(FLAGGED)

__attribute__((constructor)) static void flag_skipped_calls(void) {
    if (image_start() && process.sparse && host.has_patched_allocator && host.allocator.start) {
        SKIPPED_FAMILY(FLAG)
    }
}

/* libprof's counters, for C and C++. The manual is docs/counters.md.
 *
 * Without -DPROF_ENABLE this leaves no code or symbol, and arguments of the macros are not evaluated. With it the
 * program links nothing, and records when libprof.so is preloaded. Any version of this header works with any version of
 * the library. All of it may be used in any thread and in signal handlers, and none of it allocates or changes errno.
 * Names that start with libprof_ or LIBPROF_ are private.
 *
 *   PROF_FUNCTION();                        Times the rest of the block under the function's name.
 *   PROF_SCOPE("name");                     The same, under this name.
 *   PROF_COUNT("name");                     Counts a call, and reads no clock.
 *   PROF_MEM_ALLOC("name", pointer, size);  A block leaves one of the program's own pools.
 *   PROF_MEM_FREE(pointer);                 It goes back.
 *
 *   void prof_pause(void);                  Stops all recording in the process. Pauses do not nest.
 *   void prof_resume(void);
 *
 * These return 0, or an error number, which is ENOSYS when the process is not being profiled. On an error the result is
 * all zeros.
 *
 *   int prof_snapshot(const char *path);                                    Writes the profile so far.
 *   int prof_read_counter(const char *name, struct prof_counter *counter);  One name, summed over all threads.
 *   int prof_read_totals(struct prof_totals *totals);                       The process's.
 *   int prof_read_thread_totals(struct prof_totals *totals);                The calling thread's.
 *   int prof_read_settings(struct prof_settings *settings);
 *
 * This stores a row for each thread and name, up to `capacity`, and returns how many there are in all:
 *
 *   size_t prof_read_counters(struct prof_counter *counters, size_t capacity);
 */
#ifndef LIBPROF_PROF_H
#define LIBPROF_PROF_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

/* Structures only ever grow at the end. A field that an older library does not know reads as zero. */

struct prof_counter {
    const char *name; /* the library's copy, good until the process ends; not in a child that is forked later */
    char thread[16];  /* the thread's name; empty in a sum */
    int64_t tid;      /* 0 in a sum */
    uint64_t calls;   /* scopes entered, counts and pool allocations */
    uint64_t time_ns, mean_ns, max_ns;
    uint64_t blocked_ns;
    uint64_t alloc_bytes;            /* from the heap inside a scope, or from a pool */
    uint64_t live_count, live_bytes; /* of a pool */
    uint64_t unfinished;             /* scopes that are still open, or were left by a jump */
};

struct prof_totals {
    uint64_t alloc_count, alloc_bytes;
    uint64_t live_count, live_bytes; /* a block is its allocating thread's, whoever frees it */
    uint64_t peak_bytes;             /* for a thread, its share of the process's peak */
    uint64_t blocked_ns, lock_wait_ns;
    uint64_t heap_is_exact; /* 1 while every allocation is being recorded, else 0 */
};

enum prof_event {
    PROF_EVENT_HEAP = 1,
    PROF_EVENT_MMAP = 2,
    PROF_EVENT_LOCKS = 4,
    PROF_EVENT_BLOCKING = 8,
    PROF_EVENT_LEAKS = 16,
    PROF_EVENT_CPU = 32,
    PROF_EVENT_ALLOC_LATENCY = 64,
    PROF_EVENT_WALL = 128,
    PROF_EVENT_TRACE = 256,
    PROF_EVENT_LOCK_ORDER = 512,
    PROF_EVENT_RETENTION = 1024,
    PROF_EVENT_LIFETIMES = 2048,
    PROF_EVENT_PYTHON = 4096
};

struct prof_settings {
    const char *version; /* of the library */
    const char *output;  /* where the profile is to go; lasts as a counter's name does */
    uint64_t recording;  /* 0 in a pause, and outside LIBPROF_DELAY and LIBPROF_DURATION */
    uint64_t paused;
    uint64_t events; /* bits of enum prof_event; a later library may set others too */
    uint64_t sample_bytes, cpu_hz, min_wait_ns, max_wait_ns, delay_ns, duration_ns, depth;
};

/* What follows, down to the macros, is the binary interface. It never changes, but the table may grow at its end. */

struct libprof_scope {
    uint64_t words[8];
};

struct libprof_table {
    size_t size; /* of the table, for a later header to see whether its functions are there */
    void (*begin)(struct libprof_scope *scope, const char *name, const char *function);
    void (*end)(struct libprof_scope *scope);
    void (*count)(const char *name);
    void (*pool_add)(const char *name, uintptr_t address, size_t size);
    void (*pool_remove)(uintptr_t address);
    void (*set_paused)(int paused);
    int (*snapshot)(const char *path);
    int (*read_counter)(const char *name, struct prof_counter *counter, size_t size);
    size_t (*read_counters)(struct prof_counter *counters, size_t capacity, size_t size);
    int (*read_totals)(int own_thread, struct prof_totals *totals, size_t size);
    int (*read_settings)(struct prof_settings *settings, size_t size);
};

/* The library answers confstr() of this name with the table's address, and libc refuses it. Linkers bind a weak symbol
 * to zero in a program that is not PIE, and a dlsym that fails allocates and sets dlerror. */
#define LIBPROF_CONFSTR_NAME 0x70726f66

#define LIBPROF_INLINE extern __inline__ __attribute__((__gnu_inline__, __always_inline__, __artificial__))
#define LIBPROF_JOIN_NOW(left, right) left##right
#define LIBPROF_JOIN(left, right) LIBPROF_JOIN_NOW(left, right)
#define LIBPROF_UNIQUE LIBPROF_JOIN(libprof_scope_, __COUNTER__)

#ifdef __cplusplus
#define LIBPROF_CAST(type, value) reinterpret_cast<type>(value)
extern "C" {
#else
#define LIBPROF_CAST(type, value) ((type)(value))
#endif

#if defined(__cplusplus) && __cplusplus >= 201103L
#define LIBPROF_NULL nullptr
#else
#define LIBPROF_NULL NULL
#endif

LIBPROF_INLINE int libprof_absent(void *result, size_t size) {
    __builtin_memset(result, 0, size);
    return ENOSYS;
}

#ifdef PROF_ENABLE

#define LIBPROF_PER_MODULE __attribute__((__weak__, __visibility__("hidden")))
#define LIBPROF_TABLE LIBPROF_CAST(const struct libprof_table *, __atomic_load_n(&libprof_link, __ATOMIC_RELAXED))

size_t libprof_confstr(int name, char *buffer, size_t size) __asm__("confstr");

/* 1 until the first use; then the table's address, or 0. */
extern LIBPROF_PER_MODULE uintptr_t libprof_link;
uintptr_t libprof_link = 1; /* NOLINT(misc-definitions-in-headers): it is weak */

LIBPROF_PER_MODULE __attribute__((__cold__)) uintptr_t libprof_connect(void);
uintptr_t libprof_connect(void) { /* NOLINT(misc-definitions-in-headers) */
    uintptr_t link = 0;
    int saved_errno = errno;
    if (libprof_confstr(LIBPROF_CONFSTR_NAME, LIBPROF_CAST(char *, &link), sizeof(link)) != sizeof(link))
        link = 0;
    errno = saved_errno;
    __atomic_store_n(&libprof_link, link, __ATOMIC_RELAXED);
    return link;
}

LIBPROF_INLINE int libprof_is_present(void) {
    uintptr_t link = __atomic_load_n(&libprof_link, __ATOMIC_RELAXED);
    return __builtin_expect(link != 0, 0) && (link != 1 || libprof_connect());
}

LIBPROF_INLINE struct libprof_scope *libprof_begin(struct libprof_scope *scope, const char *name,
                                                   const char *function) {
    if (libprof_is_present())
        LIBPROF_TABLE->begin(scope, name, function);
    return scope;
}

LIBPROF_INLINE void libprof_end(struct libprof_scope *scope) {
    if (__builtin_expect(__atomic_load_n(&libprof_link, __ATOMIC_RELAXED) > 1, 0))
        LIBPROF_TABLE->end(scope);
}

LIBPROF_INLINE void libprof_count(const char *name) {
    if (libprof_is_present())
        LIBPROF_TABLE->count(name);
}

LIBPROF_INLINE void libprof_pool_remove(const volatile void *pointer) {
    if (libprof_is_present())
        LIBPROF_TABLE->pool_remove(LIBPROF_CAST(uintptr_t, pointer));
}

LIBPROF_INLINE void prof_pause(void) {
    if (libprof_is_present())
        LIBPROF_TABLE->set_paused(1);
}

LIBPROF_INLINE void prof_resume(void) {
    if (libprof_is_present())
        LIBPROF_TABLE->set_paused(0);
}

LIBPROF_INLINE int prof_snapshot(const char *path) {
    return libprof_is_present() ? LIBPROF_TABLE->snapshot(path) : ENOSYS;
}

#define LIBPROF_CALL_OR(call, otherwise) (libprof_is_present() ? LIBPROF_TABLE->call : (otherwise))

#define LIBPROF_SCOPE(variable, name, function)                                                                        \
    struct libprof_scope variable __attribute__((__cleanup__(libprof_end))),                                           \
        *LIBPROF_JOIN(variable, _begun) __attribute__((__unused__)) = libprof_begin(&(variable), name, function)

#define PROF_SCOPE(name) LIBPROF_SCOPE(LIBPROF_UNIQUE, name, LIBPROF_NULL)
#define PROF_COUNT(name) libprof_count(name)
#define PROF_MEM_FREE(pointer) libprof_pool_remove(pointer)

#ifdef __cplusplus
#define PROF_FUNCTION() LIBPROF_SCOPE(LIBPROF_UNIQUE, __PRETTY_FUNCTION__, __FUNCTION__)
#else
#define PROF_FUNCTION() PROF_SCOPE(__extension__ __func__)
#endif

/* The stack must end in the caller, so this is neither an inline function nor, thanks to the asm, a tail call. */
#define PROF_MEM_ALLOC(name, pointer, size)                                                                            \
    __extension__({                                                                                                    \
        const char *libprof_name = (name);                                                                             \
        const volatile void *libprof_pointer = (pointer);                                                              \
        size_t libprof_size = (size);                                                                                  \
        if (libprof_is_present()) {                                                                                    \
            LIBPROF_TABLE->pool_add(libprof_name, LIBPROF_CAST(uintptr_t, libprof_pointer), libprof_size);             \
            __asm__ __volatile__("");                                                                                  \
        }                                                                                                              \
    })

#else

/* sizeof makes an argument count as used. A scope is a declaration here too, so that it is legal in the same places. */
#define LIBPROF_MENTION(value) sizeof(!(value))
#define PROF_SCOPE(name) enum { LIBPROF_UNIQUE = LIBPROF_MENTION(&(name)[0]) }
#define PROF_FUNCTION() PROF_SCOPE("")
#define PROF_COUNT(name) ((void)LIBPROF_MENTION(&(name)[0]))
#define PROF_MEM_ALLOC(name, pointer, size) (PROF_COUNT(name), PROF_MEM_FREE(pointer), (void)LIBPROF_MENTION(size))
#define PROF_MEM_FREE(pointer) ((void)LIBPROF_MENTION(pointer))
#define prof_pause() ((void)0)
#define prof_resume() ((void)0)
#ifdef __clang__ /* gcc warns of this one when it is unused; clang -O0 stores the other */
#define prof_snapshot(path) (PROF_COUNT(path), ENOSYS)
#else
#define prof_snapshot(path)                                                                                            \
    __extension__({                                                                                                    \
        PROF_COUNT(path);                                                                                              \
        ENOSYS;                                                                                                        \
    })
#endif
#define LIBPROF_CALL_OR(call, otherwise) (otherwise)

#endif

LIBPROF_INLINE int prof_read_counter(const char *name, struct prof_counter *counter) {
    (void)name;
    return LIBPROF_CALL_OR(read_counter(name, counter, sizeof(*counter)), libprof_absent(counter, sizeof(*counter)));
}

LIBPROF_INLINE size_t prof_read_counters(struct prof_counter *counters, size_t capacity) {
    (void)counters, (void)capacity;
    return LIBPROF_CALL_OR(read_counters(counters, capacity, sizeof(*counters)), 0);
}

LIBPROF_INLINE int prof_read_totals(struct prof_totals *totals) {
    return LIBPROF_CALL_OR(read_totals(0, totals, sizeof(*totals)), libprof_absent(totals, sizeof(*totals)));
}

LIBPROF_INLINE int prof_read_thread_totals(struct prof_totals *totals) {
    return LIBPROF_CALL_OR(read_totals(1, totals, sizeof(*totals)), libprof_absent(totals, sizeof(*totals)));
}

LIBPROF_INLINE int prof_read_settings(struct prof_settings *settings) {
    return LIBPROF_CALL_OR(read_settings(settings, sizeof(*settings)), libprof_absent(settings, sizeof(*settings)));
}

#ifdef __cplusplus
}
#endif

#endif

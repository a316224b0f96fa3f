/* C++'s operators new and delete, by their mangled names.
 *
 * In place of the C++ runtime's they go straight to the real malloc and free, as those do in effect, and the next
 * definition runs only when memory is short, for the new-handler and the exception. Any other operators get every call,
 * since they may check that new and delete match. An allocator's are recorded here. The program's get their memory from
 * malloc, and it is recorded there. */
#include "preload/calls/allocate.h"
#include "preload/life/image.h"
#include "preload/sys/self.h"

#include <dlfcn.h>

REAL_SHARE(memalign);

typedef void *operator_function(uintptr_t, uintptr_t, uintptr_t);

#define LISTED __attribute__((section("libprof_operator")))

extern HIDDEN struct real first_operator[] __asm__("__start_libprof_operator");
extern HIDDEN struct real end_of_operators[] __asm__("__stop_libprof_operator");

/* dlsym takes the loader's lock, which an operator's caller may not be able to wait for. */
__attribute__((constructor)) static void find_operators(void) {
    image_start();
    if (self_is_late || host.operators != OPERATORS_OF_ALLOCATOR)
        return;
    SLOW_PATH_SCOPE();
    for (struct real *next = first_operator; next < end_of_operators; next++) {
        STORE(next->function, dlsym(RTLD_NEXT, next->name));
        real_pass_patch(next);
    }
    real_clear_error();
}

/* A C host may have the C++ runtime only among the libraries of a plugin. */
static void *find_in_caller(const char *name, const void *from) {
    Dl_info info;
    void *function = NULL;
    const char *const modules[] = {dladdr(from, &info) ? info.dli_fname : NULL, "libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < sizeof(modules) / sizeof(*modules) && !function; i++) {
        void *module = modules[i] && *modules[i] ? dlopen(modules[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        function = module ? dlsym(module, name) : NULL;
        if (module)
            dlclose(module);
    }
    return function;
}

static OUT_OF_LINE operator_function *find_operator(struct real *next, const void *from) {
    STORE(next->function, dlsym(RTLD_NEXT, next->name));
    void *function = next->function ?: find_in_caller(next->name, from);
    if (!function)
        abort();
    return function;
}

INLINE operator_function *next_operator(struct real *next, const void *from) {
    return (operator_function *)LOAD(next->function) ?: find_operator(next, from);
}

INLINE bool is_forwarded(void) {
    if (UNLIKELY(!PEEK(process.started)))
        image_start();
    return UNLIKELY(host.operators != OPERATORS_OF_RUNTIME);
}

static void leave_allocator(const bool *nested) {
    local.in_allocator = *nested;
}

/* These two call an allocator's operator, which may throw. */
INLINE void *new_recorded(const struct caller *caller, struct real *next, size_t size, uintptr_t b, uintptr_t c) {
    operator_function *function = next_operator(next, (const void *)caller->return_address);
    __attribute__((cleanup(leave_allocator), unused)) const bool nested = local.in_allocator;
    struct allocation allocation = allocation_begin(allocation_takes_fast_path());
    ATTEMPT_SCOPE(caller, size);
    void *block = function(size, b, c);
    attempt.size = 0;
    allocation_end(allocation, caller, block, size);
    return block;
}

static OUT_OF_LINE void *new_skipped(size_t size, uintptr_t tag, struct real *next) {
    allocation_keep_frame();
    operator_function *function = next_operator(next, __builtin_return_address(0));
    __attribute__((cleanup(leave_allocator), unused)) const bool nested = local.in_allocator;
    local.in_allocator = true;
    return function(size, tag, 0);
}

static LEAVES_NO_COPY void *new_of_allocator(size_t size, uintptr_t tag, struct real *next, const char *label) {
    return new_recorded(CALLER(label), next, size, tag, 0);
}

static LEAVES_NO_COPY void *forward_new(const struct caller *caller, struct real *next, size_t size, uintptr_t b,
                                        uintptr_t c) {
    allocation_keep_frame();
    if (host.operators == OPERATORS_OF_ALLOCATOR)
        return new_recorded(caller, next, size, b, c);
    return next_operator(next, (const void *)caller->return_address)(size, b, c);
}

static LEAVES_NO_COPY void *new_plain(size_t size, uintptr_t tag, struct real *next, const char *label) {
    void *block = is_forwarded() ? NULL : allocate(CALLER(label), (struct request){&real_malloc, size ?: 1, 0, size});
    return LIKELY(block) ? block : forward_new(CALLER(label), next, size, tag, 0);
}

static LEAVES_NO_COPY void *new_aligned(size_t size, size_t alignment, uintptr_t tag, struct real *next,
                                        const char *label) {
    const struct caller *caller = CALLER(label);
    struct request request = {&real_memalign, alignment, size ?: 1, size};
    void *block = is_forwarded() || (alignment & (alignment - 1)) ? NULL : allocate_slowly(caller, request);
    return LIKELY(block) ? block : forward_new(caller, next, size, alignment, tag);
}

static OUT_OF_LINE void *new_unsampled(size_t size, uintptr_t tag, struct real *next, const char *label) {
    void *block = REAL_RESOLVED(malloc)(size ?: 1);
    if (LIKELY(block))
        return block;
    const struct caller *caller = CALLER(label);
    allocation_note_failure(caller, size);
    return forward_new(caller, next, size, tag, 0);
}

#define NEW(symbol, label)                                                                                             \
    EXPORT void *symbol(size_t size, uintptr_t tag) {                                                                  \
        static LISTED struct real next = {NULL, #symbol};                                                              \
        if (LIKELY(host.operators == OPERATORS_OF_RUNTIME))                                                            \
            return alloc_sampler_skips(size) ? new_unsampled(size, tag, &next, label)                                  \
                                             : new_plain(size, tag, &next, label);                                     \
        if (host.operators == OPERATORS_OF_PROGRAM)                                                                    \
            return new_plain(size, tag, &next, label);                                                                 \
        return alloc_sampler_skips(size) ? new_skipped(size, tag, &next) : new_of_allocator(size, tag, &next, label);  \
    }

#define NEW_ALIGNED(symbol, label)                                                                                     \
    EXPORT void *symbol(size_t size, size_t alignment, uintptr_t tag) {                                                \
        static LISTED struct real next = {NULL, #symbol};                                                              \
        return new_aligned(size, alignment, tag, &next, label);                                                        \
    }

static OUT_OF_LINE void forward_delete(void *block, uintptr_t b, uintptr_t c, struct real *next, const void *from) {
    if (host.operators == OPERATORS_OF_ALLOCATOR && block && !alloc_sampler_ignores(block))
        release_note(block, false);
    next_operator(next, from)((uintptr_t)block, b, c);
}

static OUT_OF_LINE void recorded_delete(void *block) {
    release_recorded(block, false);
}

#define DELETE(symbol)                                                                                                 \
    EXPORT void symbol(void *block, uintptr_t b, uintptr_t c) {                                                        \
        static LISTED struct real next = {NULL, #symbol};                                                              \
        if (UNLIKELY(host.operators != OPERATORS_OF_RUNTIME) && alloc_sampler_ignores(block) && PEEK(next.function))   \
            ((operator_function *)next.function)((uintptr_t)block, b, c);                                              \
        else if (UNLIKELY(host.operators != OPERATORS_OF_RUNTIME))                                                     \
            forward_delete(block, b, c, &next, __builtin_return_address(0));                                           \
        else if (alloc_sampler_ignores(block))                                                                         \
            REAL_RESOLVED(free)(block);                                                                                \
        else if (block)                                                                                                \
            recorded_delete(block);                                                                                    \
    }

NEW(_Znwm, "operator new")
NEW(_Znam, heap_array_label)
NEW(_ZnwmRKSt9nothrow_t, "operator new")
NEW(_ZnamRKSt9nothrow_t, heap_array_label)
NEW_ALIGNED(_ZnwmSt11align_val_t, "operator new")
NEW_ALIGNED(_ZnamSt11align_val_t, heap_array_label)
NEW_ALIGNED(_ZnwmSt11align_val_tRKSt9nothrow_t, "operator new")
NEW_ALIGNED(_ZnamSt11align_val_tRKSt9nothrow_t, heap_array_label)
DELETE(_ZdlPv)
DELETE(_ZdaPv)
DELETE(_ZdlPvm)
DELETE(_ZdaPvm)
DELETE(_ZdlPvRKSt9nothrow_t)
DELETE(_ZdaPvRKSt9nothrow_t)
DELETE(_ZdlPvSt11align_val_t)
DELETE(_ZdaPvSt11align_val_t)
DELETE(_ZdlPvmSt11align_val_t)
DELETE(_ZdaPvmSt11align_val_t)
DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)
DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)

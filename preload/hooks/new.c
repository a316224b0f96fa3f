/* C++'s operators new and delete, by their mangled names.
 *
 * They go straight to the real malloc and free, as the C++ runtime's and the allocators' own do in effect. The next
 * definition runs only when memory is short, for the new-handler and the exception, or when the program has replaced
 * some operators: then all are forwarded, and what they get from malloc is recorded there. */
#include "preload/calls/allocate.h"
#include "preload/life/image.h"

#include <dlfcn.h>

REAL_SHARE(memalign);

typedef void *operator_function(uintptr_t, uintptr_t, uintptr_t);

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

static OUT_OF_LINE operator_function *next_operator(struct real *next, const void *from) {
    if (!LOAD(next->function))
        STORE(next->function, dlsym(RTLD_NEXT, next->name));
    void *function = next->function ?: find_in_caller(next->name, from);
    if (!function)
        abort();
    return function;
}

INLINE bool is_forwarded(void) {
    if (UNLIKELY(!PEEK(process.started)))
        image_start();
    return UNLIKELY(host.own_operators);
}

/* The next definition may be the allocator's, which does not come back through malloc. */
static OUT_OF_LINE void *retry(const struct caller *caller, struct real *next, size_t size, uintptr_t b, uintptr_t c) {
    void *block = next_operator(next, (const void *)caller->return_address)(size, b, c);
    const uint32_t *word = block && process.recording ? blocks_word((uintptr_t)block) : NULL;
    if (!host.own_operators && !process.sparse && !(word && *word))
        allocation_end((struct allocation){.nested = local.in_allocator}, caller, block, size);
    return block;
}

static LEAVES_NO_COPY void *new_plain(size_t size, uintptr_t tag, struct real *next, const char *label) {
    const struct caller *caller = CALLER(label);
    void *block = is_forwarded() ? NULL : allocate(caller, (struct request){&real_malloc, size ?: 1, 0, size});
    return LIKELY(block) ? block : retry(caller, next, size, tag, 0);
}

static LEAVES_NO_COPY void *new_aligned(size_t size, size_t alignment, uintptr_t tag, struct real *next,
                                        const char *label) {
    const struct caller *caller = CALLER(label);
    struct request request = {&real_memalign, alignment, size ?: 1, size};
    void *block = is_forwarded() || (alignment & (alignment - 1)) ? NULL : allocate_slowly(caller, request);
    return LIKELY(block) ? block : retry(caller, next, size, alignment, tag);
}

static OUT_OF_LINE void *new_unsampled(size_t size, uintptr_t tag, struct real *next, const char *label) {
    void *block = REAL_RESOLVED(malloc)(size ?: 1);
    return LIKELY(block) ? block : retry(CALLER(label), next, size, tag, 0);
}

#define NEW(symbol, label)                                                                                             \
    EXPORT void *symbol(size_t size, uintptr_t tag) {                                                                  \
        static struct real next = {NULL, #symbol};                                                                     \
        if (!host.own_operators && sampler_skips(size))                                                                \
            return new_unsampled(size, tag, &next, label);                                                             \
        return new_plain(size, tag, &next, label);                                                                     \
    }

#define NEW_ALIGNED(symbol, label)                                                                                     \
    EXPORT void *symbol(size_t size, size_t alignment, uintptr_t tag) {                                                \
        static struct real next = {NULL, #symbol};                                                                     \
        return new_aligned(size, alignment, tag, &next, label);                                                        \
    }

static OUT_OF_LINE void forward_delete(void *block, uintptr_t b, uintptr_t c, struct real *next, const void *from) {
    next_operator(next, from)((uintptr_t)block, b, c);
}

static OUT_OF_LINE void recorded_delete(void *block) {
    release_recorded(block, false);
}

#define DELETE(symbol)                                                                                                 \
    EXPORT void symbol(void *block, uintptr_t b, uintptr_t c) {                                                        \
        static struct real next = {NULL, #symbol};                                                                     \
        if (UNLIKELY(host.own_operators))                                                                              \
            forward_delete(block, b, c, &next, __builtin_return_address(0));                                           \
        else if (sampler_ignores(block))                                                                               \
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

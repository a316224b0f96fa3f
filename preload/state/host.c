#include "preload/state/host.h"

#include "common/sys.h"
#include "preload/sys/patches.h"
#include "preload/sys/private_fds.h"
#include "preload/sys/real.h"
#include "preload/sys/self.h"
#include "preload/unwind/objects.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

REAL_DECLARE(malloc);
REAL_DECLARE(pthread_mutex_lock);
REAL_DECLARE(pthread_mutex_unlock);

static const char never;
struct host host = {.single_threaded = &never};

static bool in_same_module(const void *one, const void *other) {
    return objects_range_of((uintptr_t)one).start == objects_range_of((uintptr_t)other).start;
}

/* Before 2.34 the functions of threads are in a library of their own. */
static bool in_glibc(const void *function) {
    return range_contains(&host.libc, (uintptr_t)function) || in_same_module(function, pthread_key_create);
}

/* dladdr would read all of the module's symbols. */
static const char *path_of(const void *address, const char *otherwise) {
    struct object object;
    if (!objects_find((uintptr_t)address, &object))
        return otherwise;
    return *object.map->l_name ? object.map->l_name : host.arguments[0] ?: otherwise;
}

static enum host_operators owner_of(const char *operator) {
    void *next = dlsym(RTLD_NEXT, operator);
    if (!real_is_ours(operator))
        return OPERATORS_OF_PROGRAM;
    if (next && in_same_module(next, REAL(malloc)))
        return OPERATORS_OF_ALLOCATOR;
    const char *path = next ? path_of(next, "libc++") : "libc++";
    return strstr(path, "libstdc++") || strstr(path, "libc++") ? OPERATORS_OF_RUNTIME : OPERATORS_OF_PROGRAM;
}

static bool has_plain_mutexes(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_t locked = {.__data = {.__lock = 1, .__owner = (int)SYS(gettid), .__nusers = 1}};
    const pthread_mutex_t unlocked = PTHREAD_MUTEX_INITIALIZER;
    REAL(pthread_mutex_lock)(&mutex);
    bool as_expected = !memcmp(mutex.__size, locked.__size, sizeof(mutex));
    REAL(pthread_mutex_unlock)(&mutex);
    return as_expected && !memcmp(mutex.__size, unlocked.__size, sizeof(mutex));
}

static void find_main_stack(void) {
    extern char *stack_end __asm__("__libc_stack_end");
    struct rlimit limit = {0};
    SYS(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    uintptr_t top = (uintptr_t)stack_end;
    host.main_stack = (struct range){top - MIN(limit.rlim_cur, (rlim_t)1 << 30), top};
    host.arguments = (char *const *)stack_end + 1; /* after argc */
}

static int add_static_bytes(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) || module->dlpi_addr == (uintptr_t)self_start)
            continue;
        host.static_bytes += segment->p_memsz;
        if (segment->p_memsz > host.largest_segment.end - host.largest_segment.start)
            host.largest_segment = (struct range){start, start + segment->p_memsz};
    }
    return 0;
}

void host_inspect(void) {
    static const char *const operators[] = {"_Znwm",  "_Znam",  "_ZnwmSt11align_val_t",  "_ZnwmRKSt9nothrow_t",
                                            "_ZdlPv", "_ZdaPv", "_ZdlPvSt11align_val_t", "_ZdlPvm"};
    /* dlsym frees the message of an earlier failure. A free of the host's that looks up the next one at its first call
     * must not be first called there, or the message is freed twice. */
    ((void (*)(void *))dlsym(RTLD_DEFAULT, "free"))(NULL);
    find_main_stack();
    host.first_user = SYS(geteuid);
    host.loader = objects_range_of((uintptr_t)dlsym(RTLD_NEXT, "_r_debug"));
    host.libc = objects_range_of((uintptr_t)gnu_get_libc_version());
    host.single_threaded = dlsym(RTLD_DEFAULT, "__libc_single_threaded") ?: &never;
    host.go_entry = (uintptr_t)dlsym(RTLD_DEFAULT, "crosscall2");
    host.is_first_malloc = real_is_ours("malloc");
    host.malloc = host.is_first_malloc ? (void *)REAL(malloc) : real_first("malloc");
    host.allocator_path = path_of(host.malloc, "");
    host.library_path = path_of(self_start, "libprof.so");
    host.library_name = basename(host.library_path);
    host.read_allocator = dlsym(RTLD_NEXT, "mallinfo2");
    dl_iterate_phdr(add_static_bytes, NULL);
    if (!in_glibc(REAL(malloc)))
        host.allocator = objects_range_of((uintptr_t)REAL(malloc));
    host.operators = host.is_first_malloc ? OPERATORS_OF_RUNTIME : OPERATORS_OF_PROGRAM;
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        enum host_operators owner = owner_of(operators[i]);
        host.operators = MAX(host.operators, owner);
    }
    host.free_sized = dlsym(RTLD_NEXT, "free_sized");
    host.free_aligned_sized = dlsym(RTLD_NEXT, "free_aligned_sized");
    host.watched_locks = !in_glibc(REAL(pthread_mutex_lock)) || !in_glibc(REAL(pthread_mutex_unlock));
    host.plain_mutexes = !host.watched_locks && has_plain_mutexes();
    real_clear_error();
}

void host_inspect_patches(void) {
    host.has_patched_allocator = host.has_linked_allocator = false;
    for (const struct patch *patch = NULL; (patch = patches_next(patch));) {
        bool is_foreign = patch->plan.role == ROLE_HEAP && patch->plan.is_foreign && plan_redirects(&patch->plan);
        host.has_patched_allocator |= is_foreign;
        host.has_linked_allocator |= is_foreign && !range_contains(&host.allocator, patch->entry);
    }
    host.own_malloc = !host.is_first_malloc && !patches_at(host.malloc);
    if (!self_is_late)
        real_pass_patches();
}

bool host_is_sandboxed(void) {
    return private_fds_is_sandboxed();
}

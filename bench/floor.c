/* The least that an exact profiler of this kind can do, preloaded to show how near libprof comes. It takes no stack.
 *
 * A block's size is noted in a shadow map and counted; a call that may block is timed by the tick counter; a mutex is
 * tried first, and timed if it is busy; a process keeps a file on tmpfs and leaves one behind. */
#include "preload/sys/cpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHADOW_WORDS = 1 << 28, GRANULE_SHIFT = 5, PAGE_BYTES = 4096 };

static uint32_t *shadow;
static char scratch_path[64];
static THREAD_LOCAL uint64_t total;

#define NEXT(name)                                                                                                     \
    ({                                                                                                                 \
        static __typeof__(name) *next;                                                                                 \
        LIKELY(next) ? next : (next = dlsym(RTLD_NEXT, #name));                                                        \
    })

INLINE void note(const void *block, size_t size) {
    if (UNLIKELY(!shadow))
        return;
    uint32_t *word = &shadow[((uintptr_t)block >> GRANULE_SHIFT) % SHADOW_WORDS];
    total += size ?: -(uint64_t)*word;
    *word = (uint32_t)size;
}

EXPORT void *malloc(size_t size) {
    void *block = NEXT(malloc)(size);
    note(block, size);
    return block;
}

EXPORT void *calloc(size_t count, size_t size) {
    void *block = NEXT(calloc)(count, size);
    note(block, count * size);
    return block;
}

EXPORT void *realloc(void *old, size_t size) {
    note(old, 0);
    void *block = NEXT(realloc)(old, size);
    note(block, size);
    return block;
}

EXPORT void free(void *block) {
    note(block, 0);
    NEXT(free)(block);
}

#define TIMED(call)                                                                                                    \
    ({                                                                                                                 \
        total -= cpu_ticks();                                                                                          \
        __auto_type result = call;                                                                                     \
        total += cpu_ticks();                                                                                          \
        result;                                                                                                        \
    })

EXPORT ssize_t read(int fd, void *bytes, size_t count) {
    return TIMED(NEXT(read)(fd, bytes, count));
}

EXPORT ssize_t write(int fd, const void *bytes, size_t count) {
    return TIMED(NEXT(write)(fd, bytes, count));
}

EXPORT ssize_t send(int fd, const void *bytes, size_t count, int flags) {
    return TIMED(NEXT(send)(fd, bytes, count, flags));
}

EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    return TIMED(NEXT(sendmsg)(fd, message, flags));
}

EXPORT int epoll_wait(int fd, struct epoll_event *events, int count, int timeout) {
    return TIMED(NEXT(epoll_wait)(fd, events, count, timeout));
}

EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex) {
    return pthread_mutex_trylock(mutex) == 0 ? 0 : TIMED(NEXT(pthread_mutex_lock)(mutex));
}

__attribute__((constructor)) static void start(void) {
    snprintf(scratch_path, sizeof(scratch_path), "/dev/shm/libprof-floor-%d", getpid());
    int fd = open(scratch_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    char *scratch = ftruncate(fd, PAGE_BYTES) == 0 ? mmap(NULL, PAGE_BYTES, PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    close(fd);
    shadow = mmap(NULL, SHADOW_WORDS * sizeof(*shadow), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (scratch == MAP_FAILED || shadow == MAP_FAILED)
        abort();
    *scratch = 1;
}

__attribute__((destructor)) static void finish(void) {
    char path[PAGE_BYTES];
    snprintf(path, sizeof(path), "%s/%d", getenv("FLOOR_OUTPUT"), getpid());
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    syscall(SYS_write, fd, &total, sizeof(total));
    close(fd);
    unlink(scratch_path);
}

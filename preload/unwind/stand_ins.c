/* What the private copy of libunwind gets in place of libc; embed_libunwind.py binds them. It runs only under the
 * slow-path lock, so it needs no lock or signal mask of its own, and it makes no system call. */
#include "preload/sys/bootstrap.h"

#include <errno.h>
#include <sys/syscall.h>

long libunwind_ignore(void) {
    return 0;
}

long libunwind_refuse(void) {
    errno = ENOSYS;
    return -1;
}

void *libunwind_malloc(size_t size) {
    return bootstrap_allocate(size);
}

void *libunwind_calloc(size_t count, size_t size) {
    return bootstrap_allocate(count * size);
}

long libunwind_mmap(__attribute__((unused)) long address, size_t size) {
    return (long)bootstrap_allocate(size) ?: libunwind_refuse();
}

long libunwind_syscall(long number, long first, size_t second) {
    return number == SYS_mmap ? libunwind_mmap(first, second) : libunwind_refuse();
}

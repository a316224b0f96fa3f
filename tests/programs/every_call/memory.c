/* The heap, the loader and mappings. */
#include "rows.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/shm.h>

void *inner_malloc(size_t) __asm__("__libc_malloc");
void *inner_calloc(size_t, size_t) __asm__("__libc_calloc");
void *inner_realloc(void *, size_t) __asm__("__libc_realloc");
void *inner_memalign(size_t, size_t) __asm__("__libc_memalign");
void *inner_valloc(size_t) __asm__("__libc_valloc");
void *inner_pvalloc(size_t) __asm__("__libc_pvalloc");
void inner_free(void *) __asm__("__libc_free");

static bool fits(void *block, size_t alignment, size_t size) {
    return block && (uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size;
}

static bool is_writable(void *page) {
    return syscall(SYS_getcwd, page, 4096) > 0;
}

FRAME void memory(void) {
    const size_t huge = opaque(SIZE_MAX / 2), page = (size_t)getpagesize();
    void *block;
    IS(1, fits(malloc(100), 16, 100) && fits(inner_malloc(100), 16, 100));
    IS(1, fits(calloc(10, 20), 16, 200) && fits(inner_calloc(10, 20), 16, 200));
    IS(1, fits(memalign(PAGE, 100), PAGE, 100) && fits(inner_memalign(PAGE, 100), PAGE, 100));
    IS(1, fits(valloc(100), page, 100) && fits(inner_valloc(100), page, 100));
    IS(1, fits(pvalloc(page + 1), page, 2 * page) && fits(inner_pvalloc(page + 1), page, 2 * page));
    IS(1, fits(aligned_alloc(PAGE, PAGE), PAGE, PAGE));
    IS(1, !posix_memalign(&block, PAGE, 100) && fits(block, PAGE, 100));
    IS(EINVAL, posix_memalign(&block, 3, 100));
    IS(NULL, memalign(huge + 1, 100));
    IS(NULL, aligned_alloc(huge + 1, 100));
    IS(1, fits(block = realloc(strdup("kept"), 100), 16, 100) && !strcmp(block, "kept"));
    IS(1, fits(block = inner_realloc(block, 200), 16, 200) && !strcmp(block, "kept"));
    IS(1, fits(block = reallocarray(block, 10, 30), 16, 300) && !strcmp(block, "kept"));
    IS(NULL, malloc(huge));
    IS(NULL, calloc(huge, 4));
    IS(NULL, realloc(keep(block), huge));
    IS(NULL, reallocarray(keep(block), huge, 4));
    IS(1, (free(keep(block)), malloc(300) == block));
    IS(1, (inner_free(keep(block)), malloc(300) == block));
#if __GLIBC_PREREQ(2, 43)
    DOES(free_sized(malloc(8), 8));
    DOES(free_aligned_sized(aligned_alloc(64, 64), 64, 64));
#endif
    IS(PAGE, (block = sbrk(PAGE), (char *)sbrk(0) - (char *)block));
    IS(1, brk(block) == 0 && sbrk(0) == block);
    IS(1, dlsym(block = dlmopen(LM_ID_BASE, "libm.so.6", RTLD_NOW), "cos") != NULL);
    IS(0, dlclose(block));
    IS(NULL, dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW | RTLD_NOLOAD));
}

FRAME void mappings(void) {
    int fd = digits(), id = shmget(IPC_PRIVATE, PAGE, 0600);
    char *area = mmap(NULL, 8UL * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *at[] = {area + PAGE, area + 2L * PAGE, area + 3L * PAGE, area + 5L * PAGE};
    CHECK(pwrite(fd, "x", 1, PAGE) == 1);
    IS('x', (mmap(at[0], PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, PAGE), *at[0]));
    IS('x', (mmap64(at[1], PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, PAGE), *at[1]));
    IS('x', (mremap(at[1], PAGE, 2UL * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, at[2]), *at[2]));
    FAILS(ENOMEM, msync(at[1], PAGE, MS_SYNC));
    FAILS(EINVAL, msync(at[0], PAGE, BAD));
    IS(0, msync(at[0], PAGE, MS_SYNC));
    IS(1, !mprotect(at[0], PAGE, PROT_WRITE) && is_writable(at[0]));
    IS(1, !pkey_mprotect(at[2], PAGE, PROT_WRITE, -1) && is_writable(at[2]));
    FAILS(EINVAL, pkey_mprotect(at[2], PAGE, PROT_WRITE, 99));
    IS(0, munmap(at[0], PAGE) || is_writable(at[0]));
    IS('x',
       (pwrite(fd, "x", 1, PAGE), syscall(SYS_mmap, at[0], PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, PAGE), *at[0]));
    IS(1, shmat(id, at[3], SHM_REMAP) == at[3] && !shmctl(id, IPC_RMID, NULL) && is_writable(at[3]));
    IS(0, shmdt(at[3]) || is_writable(at[3]));
    FAILS(EINVAL, shmdt(at[3]));
    FAILS(EINVAL, mlockall(MCL_ONFAULT));
    DOES(out.number = mlockall(MCL_FUTURE | MCL_ONFAULT)); /* the limit may be 0 */
}

MAIN(CASE(memory), CASE(mappings))

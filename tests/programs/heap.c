/* Heap use whose counts and bytes are known exactly. */
#include "sleepers.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/wait.h>

FRAME void each_function(void) {
    void *aligned = NULL;
    keep(malloc(101));
    keep(calloc(3, 34));
    keep(realloc(keep(NULL), 103));
    keep(reallocarray(keep(NULL), 4, 26));
    CHECK(posix_memalign(&aligned, 64, 105) == 0 && (uintptr_t)aligned % 64 == 0);
    CHECK((uintptr_t)keep(aligned_alloc(128, 256)) % 128 == 0);
    CHECK((uintptr_t)keep(memalign(256, 107)) % 256 == 0);
    CHECK((uintptr_t)keep(valloc(108)) % 4096 == 0);
}

FRAME void whole_pages(void) {
    CHECK((uintptr_t)keep(pvalloc(65536)) % 4096 == 0);
}

/* The C23 frees are found at run time, since glibc has them only from 2.43. */
FRAME void sized_frees(void) {
    void (*sized)(void *, size_t) = dlsym(RTLD_DEFAULT, "free_sized");
    void (*aligned_sized)(void *, size_t, size_t) = dlsym(RTLD_DEFAULT, "free_aligned_sized");
    CHECK(sized && aligned_sized);
    sized(malloc(40), 40);
    aligned_sized(aligned_alloc(64, 128), 64, 128);
}

FRAME void *first_size(void) {
    return malloc(100);
}

FRAME void *grown(void *block) {
    return realloc(block, 1000000);
}

FRAME void *shrunk(void *block) {
    return reallocarray(block, 5, 10);
}

FRAME void resizes(void) {
    keep(shrunk(grown(first_size())));
}

FRAME void failures(void) {
    void *block = first_size(), *aligned = NULL;
    size_t huge = opaque(SIZE_MAX / 2);
    CHECK(!realloc(keep(block), huge) && errno == ENOMEM);
    CHECK(!reallocarray(keep(block), huge, 4) && errno == ENOMEM);
    CHECK(!calloc(huge, 4) && errno == ENOMEM);
    CHECK(!malloc(huge) && errno == ENOMEM);
    CHECK(posix_memalign(&aligned, opaque(3), 8) == EINVAL);
    CHECK(!realloc(first_size(), opaque(0)));
    free(keep(NULL));
}

FRAME void extreme_sizes(void) {
    void *empty = malloc(opaque(0)), *vast = malloc(((size_t)1 << 32) + 1);
    CHECK(empty && vast);
    free(vast);
}

FRAME void *three_megabytes(void) {
    return malloc(3000000);
}

FRAME void *two_megabytes(void) {
    return malloc(2000000);
}

FRAME void peak(void) {
    free(three_megabytes());
    keep(two_megabytes());
}

FRAME void *short_lived(void) {
    return malloc(10);
}

FRAME void *outlives_the_next(void) {
    return malloc(20);
}

FRAME void temporaries(void) {
    for (int i = 0; i < 100; i++) {
        void *outer = outlives_the_next();
        free(short_lived());
        free(outer);
    }
}

enum { BLOCKS = 10000 };
static void *blocks[BLOCKS];

FRAME void *produce(void *unused) {
    name_thread("producer");
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(48);
    return unused;
}

FRAME void *consume(void *unused) {
    name_thread("consumer");
    for (int i = 100; i < BLOCKS; i++)
        free(blocks[i]);
    return unused;
}

FRAME void freed_elsewhere(void) {
    join(start(produce, NULL));
    join(start(consume, NULL));
}

/* Each thread frees what another has just allocated, so addresses change hands all the time. */
FRAME void *swap_blocks(void *unused) {
    for (int i = 0; i < 50000; i++) {
        void *block = i % 4 ? malloc(64) : realloc(malloc(8), 64);
        free(__atomic_exchange_n(&blocks[i % 8], block, __ATOMIC_ACQ_REL));
    }
    return unused;
}

FRAME void *hold_together(void *unused) {
    void *held[1000];
    for (size_t i = 0; i < COUNT(held); i++)
        held[i] = malloc(1000);
    /* A thread that sleeps has published all that it holds, so these meet awake. */
    static int arrived;
    __atomic_fetch_add(&arrived, 1, __ATOMIC_ACQ_REL);
    while (__atomic_load_n(&arrived, __ATOMIC_ACQUIRE) < 4)
        sched_yield();
    for (size_t i = 0; i < COUNT(held); i++)
        free(held[i]);
    return unused;
}

FRAME void shared_addresses(void) {
    run_threads(4, swap_blocks);
}

FRAME void joint_peak(void) {
    run_threads(4, hold_together);
}

FRAME void smallest_blocks(void) {
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(8);
    for (int i = 0; i < BLOCKS; i += 2)
        free(blocks[i]);
}

FRAME void *small_site(void) {
    return malloc(24);
}

FRAME void *large_site(void) {
    return malloc(40000);
}

/* Each of N rounds allocates 1,000 small blocks and one large, and frees them. Prints the peak resident size. */
FRAME void rounds(void) {
    for (long round = number_argument(0); round > 0; round--) {
        for (int i = 0; i < 1000; i++)
            blocks[i] = small_site();
        free(large_site());
        for (int i = 0; i < 1000; i++)
            free(blocks[i]);
    }
    print_peak_kib();
}

FRAME void *one_block(void *unused) {
    free(keep(malloc(10000)));
    return unused;
}

FRAME void brief_threads(void) {
    for (int i = 0; i < 400; i++)
        join(start(one_block, NULL));
}

FRAME void brief_children(void) {
    for (int i = 0; i < 400; i++) {
        if (fork() == 0)
            _exit(one_block(NULL) != NULL);
        CHECK(wait(NULL) > 0);
    }
}

FRAME void which_allocator(void) {
    void *block = malloc(1001);
    printf("%zu\n", malloc_usable_size(block));
}

MAIN(CASE(each_function), CASE(whole_pages), CASE(sized_frees), CASE(resizes), CASE(failures), CASE(extreme_sizes),
     CASE(peak), CASE(temporaries), CASE(freed_elsewhere), CASE(shared_addresses), CASE(joint_peak),
     CASE(smallest_blocks), CASE(rounds), CASE(brief_threads), CASE(brief_children), CASE(which_allocator))

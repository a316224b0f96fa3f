/* Known counts and leaks, through whatever allocator it is linked with. JEMALLOC, MIMALLOC or TCMALLOC adds that one's
 * own functions. With the argument "leak" it loses 3 blocks of 4,000 bytes and one of 5,000. */
#include "cases.h"

#if defined(JEMALLOC)
#include <jemalloc/jemalloc.h>
#elif defined(MIMALLOC)
#include <mimalloc.h>
#elif defined(TCMALLOC)
#include <gperftools/tcmalloc.h>
#endif

static void *volatile kept;

FRAME void *standard(void *unused) {
    for (int i = 0; i < 1000; i++) {
        void *block = nullptr;
        free(keep(realloc(keep(calloc(10, 10)), 200)));
        CHECK(posix_memalign(&block, 64, 300) == 0);
        free(block);
        free(keep(strdup("123456789")));
        delete static_cast<long *>(keep(new long));
        delete[] static_cast<char *>(keep(new char[82]));
    }
    return unused;
}

FRAME void native() {
    for (int i = 0; i < 1000; i++) {
#if defined(JEMALLOC)
        sdallocx(keep(rallocx(keep(mallocx(100, 0)), 200, 0)), 200, 0);
        free(keep(mallocx(300, MALLOCX_ALIGN(64))));
#elif defined(MIMALLOC)
        mi_free(keep(mi_realloc(keep(mi_zalloc(100)), 200)));
#if MI_MALLOC_VERSION >= 3200
        free(keep(mi_theap_malloc_aligned(mi_theap_get_default(), 300, 64)));
#else
        free(keep(mi_heap_malloc_aligned(mi_heap_get_default(), 300, 64)));
#endif
#elif defined(TCMALLOC)
        tc_free_sized(keep(tc_realloc(keep(tc_calloc(10, 10)), 200)), 200);
        free(keep(tc_memalign(64, 300)));
#endif
    }
}

FRAME void lose() {
    for (int i = 0; i < 3; i++)
        memset(keep(malloc(4000)), 1, 4000);
    keep(new char[5000]);
}

FRAME void overflow() {
    try {
#ifdef MIMALLOC /* which would abort */
        throw 0;
#endif
        keep(new char[opaque(SIZE_MAX / 4)]);
    } catch (...) {
        kept = malloc(77);
    }
}

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "leak"))
        lose();
    run_threads(2, standard);
    native();
    overflow();
    standard(nullptr);
}

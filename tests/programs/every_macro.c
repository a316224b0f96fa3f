/* All of prof.h that must vanish without -DPROF_ENABLE, in what is C89 and C++98 alike. -DBARE leaves it out. */
#ifndef BARE
#include "include/prof.h"
#endif

#include <unistd.h>

static int work(char *block, size_t size) {
#ifndef BARE
    PROF_FUNCTION();
    PROF_SCOPE("scope");
    PROF_COUNT("count");
    PROF_MEM_ALLOC("pool", block, size);
    PROF_MEM_FREE(block);
    prof_pause();
    prof_resume();
    prof_snapshot("snapshot.json");
#endif
    return confstr(_CS_PATH, block, size) == 0;
}

int main(void) {
    static char block[64];
    return work(block, sizeof(block));
}

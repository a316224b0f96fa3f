/* A library with a counter, whose name may be given with -DNAME. */
#define PROF_ENABLE
#include "include/prof.h"

#ifndef NAME
#define NAME "plugin"
#endif

void plugin_work(void) {
    PROF_SCOPE(NAME);
}

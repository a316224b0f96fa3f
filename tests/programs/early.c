/* A library whose constructor runs before libprof's, and whose destructor runs after it. */
#include "cases.h"

static void *block;

FRAME __attribute__((constructor)) void before_main(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    block = malloc(1234);
    usleep(20000);
    pthread_mutex_unlock(&lock);
}

FRAME __attribute__((destructor)) void after_main(void) {
    free(block);
    keep(malloc(55));
}

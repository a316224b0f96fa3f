/* A little of everything that the page, the SVG and the exports show, in known amounts. */
#include "cases.h"

static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;

FRAME void allocate(int count, size_t size) {
    for (int i = 0; i < count; i++)
        free(keep(malloc(size)));
}

FRAME void small_blocks(void) {
    allocate(100, 1000);
}

FRAME void big_block(void) {
    static void *block;
    block = malloc(600000);
    keep(block);
}

FRAME void descend(int depth) {
    if (depth > 0)
        descend(depth - 1);
    else
        allocate(1, 200000);
}

FRAME void wait_for_lock(void) {
    pthread_mutex_lock(&shared_lock);
    pthread_mutex_unlock(&shared_lock);
}

FRAME void *work(void *unused) {
    name_thread("helper");
    allocate(50, 2000);
    wait_for_lock();
    return unused;
}

FRAME void sleep_holding_lock(void) {
    enum { LOCKED_WITH_WAITERS = 2 };
    pthread_mutex_lock(&shared_lock);
    pthread_t thread = start(work, NULL);
    while (__atomic_load_n(&shared_lock.__data.__lock, __ATOMIC_RELAXED) != LOCKED_WITH_WAITERS)
        usleep(1000);
    usleep(200000);
    pthread_mutex_unlock(&shared_lock);
    join(thread);
}

FRAME void mixed(void) {
    small_blocks();
    big_block();
    descend(3);
    sleep_holding_lock();
}

#define SITE(name)                                                                                                     \
    FRAME void name(size_t size) {                                                                                     \
        allocate(size > 0, size);                                                                                      \
    }
SITE(steady)
SITE(grows)
SITE(shrinks)
SITE(vanishes)
SITE(appears)

/* Its argument is 0 for the old version and 1 for the new. */
FRAME void version(void) {
    long is_new = number_argument(0);
    steady(100000);
    grows(is_new ? 300000 : 100000);
    shrinks(is_new ? 50000 : 200000);
    vanishes(is_new ? 0 : 250000);
    appears(is_new ? 150000 : 0);
}

MAIN(CASE(mixed), CASE(version))

// A cache has its own lock, made of an atomic and a futex. A miss is filled with the lock held.
// function: fill_from_origin
#include "../corpus.h"
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>

enum { FREE, HELD, CONTENDED };
static atomic_int cache_lock;

NOINLINE static void latch_acquire(atomic_int *latch) {
    int expected = FREE;
    if (atomic_compare_exchange_strong(latch, &expected, HELD))
        return;
    while (atomic_exchange(latch, CONTENDED) != FREE)
        syscall(SYS_futex, latch, FUTEX_WAIT_PRIVATE, CONTENDED, NULL, NULL, 0);
}

NOINLINE static void latch_release(atomic_int *latch) {
    if (atomic_exchange(latch, FREE) == CONTENDED)
        syscall(SYS_futex, latch, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

NOINLINE static bool cache_has(long key) {
    latch_acquire(&cache_lock);
    bool found = key % 8 != 0;
    latch_release(&cache_lock);
    return found;
}

NOINLINE static void fill_from_origin(void) {
    latch_acquire(&cache_lock);
    SLEEP_MS(10);
    latch_release(&cache_lock);
}

static void *handler(void *index) {
    for (long key = (long)index; running(); key++) {
        if (!cache_has(key))
            fill_from_origin();
        COMPUTE_MS(0.3);
    }
    return NULL;
}

int main(void) {
    start_idle_pool(8);
    start_timer(10);
    run_team("handler", 5, handler);
}

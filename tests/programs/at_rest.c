// Allocates, and waits for a mutex and for a lock of its own. Then it stops, so that none of its figures moves.
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FREE, HELD, CONTENDED };
enum { THREADS = 4, ROUNDS = 20, MIB = 1 << 20 };

static atomic_int latch;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static void *volatile kept;

__attribute__((noinline)) static void latch_lock(void) {
    int expected = FREE;
    if (atomic_compare_exchange_strong(&latch, &expected, HELD))
        return;
    while (atomic_exchange(&latch, CONTENDED) != FREE)
        syscall(SYS_futex, &latch, FUTEX_WAIT_PRIVATE, CONTENDED, NULL, NULL, 0);
}

__attribute__((noinline)) static void latch_unlock(void) {
    if (atomic_exchange(&latch, FREE) == CONTENDED)
        syscall(SYS_futex, &latch, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void *contend(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&barrier);
        latch_lock();
        usleep(1000);
        latch_unlock();
        pthread_barrier_wait(&barrier);
        pthread_mutex_lock(&mutex);
        kept = malloc(1000);
        usleep(1000);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    kept = memset(malloc(4 * MIB), 1, 4 * MIB);
    free(kept);
    memset(mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 2 * MIB);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, contend, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    raise(SIGSTOP);
}

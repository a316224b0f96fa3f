/* Programs whose waiting has one known cause, at the end of a chain. */
#include "sleepers.h"

#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* A wait that a busy machine draws out could rank first, as a spike. Waits of LONG_US are too long for that, and FEW
 * waits too few. */
enum { ROUNDS = 30, LONG_US = 120000, FEW = 16 };

static int state_lock, done;

FRAME void acquire(void) {
    if (!__sync_bool_compare_and_swap(&state_lock, 0, 1))
        while (__atomic_exchange_n(&state_lock, 2, __ATOMIC_ACQUIRE))
            syscall(SYS_futex, &state_lock, FUTEX_WAIT_PRIVATE, 2, NULL);
}

FRAME void release(void) {
    if (__atomic_exchange_n(&state_lock, 0, __ATOMIC_RELEASE) == 2)
        syscall(SYS_futex, &state_lock, FUTEX_WAKE_PRIVATE, 1);
}

FRAME void save_state(void) {
    acquire();
    usleep(LONG_US);
    release();
}

FRAME void *worker(void *unused) {
    for (; !__atomic_load_n(&done, __ATOMIC_RELAXED); usleep(200)) {
        acquire();
        release();
    }
    return unused;
}

FRAME void futex_convoy(void) {
    for (int i = 0; i < 4; i++)
        start(worker, NULL);
    for (int i = 0; i < 8; i++, usleep(4000))
        save_state();
    __atomic_store_n(&done, 1, __ATOMIC_RELAXED);
}

/* One condition serves both ends, so its users wait and signal as a lock's do. */
static struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int length;
} raw = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0},
  packed = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};

FRAME void move(struct queue *queue, int by) {
    pthread_mutex_lock(&queue->lock);
    while (queue->length + by < 0 || queue->length + by > 4)
        pthread_cond_wait(&queue->changed, &queue->lock);
    queue->length += by;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

FRAME void compress_block(void) {
    burn_ms(6);
}

FRAME void *reader(void *unused) {
    for (int i = 0; i < ROUNDS; i++)
        move(&raw, 1);
    return unused;
}

FRAME void *compressor(void *unused) {
    for (int i = 0; i < 3 * ROUNDS; i++) {
        move(&raw, -1);
        compress_block();
        move(&packed, 1);
    }
    return unused;
}

FRAME void pipeline(void) {
    for (int i = 0; i < 4; i++)
        start(i ? reader : compressor, NULL);
    for (int i = 0; i < 3 * ROUNDS; i++)
        move(&packed, -1);
}

FRAME void *crunch(void *unused) {
    burn_ms(100);
    return unused;
}

FRAME void starved(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
    run_threads(8, crunch);
}

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

FRAME void *report(void *by_printing) {
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&both_hold);
    if (by_printing)
        printf("%p\n", by_printing);
    else
        flockfile(stdout);
    return NULL;
}

FRAME void *audit(void *unused) {
    flockfile(stdout);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&accounts);
    return unused;
}

FRAME void *tick(void *unused) {
    while (opaque(1))
        usleep(20000);
    return unused;
}

FRAME void stream_deadlock(void) {
    pthread_barrier_init(&both_hold, NULL, 2);
    start(report, number_argument(0) ? &accounts : NULL);
    start(audit, NULL);
    tick(NULL);
}

FRAME void await_reply(void) {
    move(&packed, -1);
}

FRAME void hang_beside_timer(void) {
    start(tick, NULL);
    await_reply();
}

FRAME void forget_to_unlock(void) {
    pthread_mutex_lock(&accounts);
}

FRAME void *count_accounts(void *unused) {
    pthread_mutex_lock(&accounts);
    return unused;
}

FRAME void forgotten_unlock(void) {
    forget_to_unlock();
    start(count_accounts, NULL);
    tick(NULL);
}

static struct shared {
    pthread_mutex_t locks[2];
    pthread_barrier_t both_hold;
} * share(void) {
    struct shared *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t lock;
    pthread_barrierattr_t barrier;
    pthread_mutexattr_init(&lock);
    pthread_mutexattr_setpshared(&lock, PTHREAD_PROCESS_SHARED);
    pthread_barrierattr_init(&barrier);
    pthread_barrierattr_setpshared(&barrier, PTHREAD_PROCESS_SHARED);
    for (int i = 0; i < 2; i++)
        pthread_mutex_init(&shared->locks[i], &lock);
    pthread_barrier_init(&shared->both_hold, &barrier, 2);
    return shared;
}

FRAME void shared_deadlock(void) {
    struct shared *shared = share();
    int own = fork() == 0;
    pthread_mutex_lock(&shared->locks[own]);
    pthread_barrier_wait(&shared->both_hold);
    pthread_mutex_lock(&shared->locks[!own]);
}

FRAME void file_deadlock(void) {
    struct shared *shared = share();
    int own = fork() == 0;
    CHECK(flock(open(own ? "a" : "b", O_CREAT | O_RDWR, 0600), LOCK_EX) == 0);
    pthread_barrier_wait(&shared->both_hold);
    flock(open(own ? "b" : "a", O_RDWR), LOCK_EX);
}

FRAME void store_record(void) {
    usleep(LONG_US);
}

FRAME void drain(int from) {
    static char record[1 << 14];
    while (read(from, record, sizeof(record)) > 0)
        store_record();
}

FRAME void slow_reader(void) {
    static const char record[1 << 14];
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        close(ends[1]);
        drain(ends[0]);
        return;
    }
    for (int i = 0; i < FEW; i++)
        CHECK(write(ends[1], record, sizeof(record)) == sizeof(record));
    close(ends[1]);
    wait(NULL);
}

static pthread_mutex_t quiet_lock = PTHREAD_MUTEX_INITIALIZER;

FRAME void *pool_member(void *unused) {
    pthread_mutex_lock(&quiet_lock);
    usleep(8000);
    pthread_mutex_unlock(&quiet_lock);
    move(&raw, -1);
    return unused;
}

FRAME void small_lock_beside_stall(void) {
    for (int i = 0; i < 8; i++)
        start(pool_member, NULL);
    slow_reader();
}

FRAME void *grab(size_t size) {
    return keep(malloc(size));
}

FRAME void *new_node(void) {
    return keep(malloc(5000));
}

#define USER(name, size)                                                                                               \
    FRAME void name(void) {                                                                                            \
        grab(size);                                                                                                    \
        new_node();                                                                                                    \
    }
USER(load_names, 100)
USER(load_index, 1000)
USER(load_images, 4 << 20)

FRAME void wrappers(void) {
    load_names();
    load_index();
    load_images();
}

static int to_main, to_io;

static void ring(int bell) {
    CHECK(write(bell, &(uint64_t){1}, 8) == 8);
}

FRAME void await_ring(int bell) {
    CHECK(poll(&(struct pollfd){bell, POLLIN, 0}, 1, -1) == 1 && read(bell, &(uint64_t){0}, 8) == 8);
}

FRAME void *take_requests(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        await_ring(to_io);
        poll(NULL, 0, 20); /* for a client */
        ring(to_main);
    }
    return unused;
}

/* An idle server. Its event loop rings first, as it hands a connection to the thread that reads from it. */
FRAME void io_thread(void) {
    to_main = eventfd(0, 0);
    to_io = eventfd(0, 0);
    pthread_t thread = start(take_requests, NULL);
    for (int i = 0; i < ROUNDS; i++) {
        ring(to_io);
        await_ring(to_main);
    }
    join(thread);
}

MAIN(CASE(io_thread), CASE(futex_convoy), CASE(pipeline), CASE(starved), CASE(stream_deadlock), CASE(hang_beside_timer),
     CASE(forgotten_unlock), CASE(shared_deadlock), CASE(file_deadlock), CASE(slow_reader),
     CASE(small_lock_beside_stall), CASE(wrappers))

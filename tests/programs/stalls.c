/* Programs about which the report has one thing to say. */
#include "sleepers.h"

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER, second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER, result_ready = PTHREAD_COND_INITIALIZER;
static int arriving, results;

FRAME void *pool_worker(void *unused) {
    name_thread("pool");
    pthread_mutex_lock(&second_lock);
    announce(&arriving);
    for (;;)
        pthread_cond_wait(&work_arrived, &second_lock);
    return unused;
}

static void start_pool(int count) {
    for (int i = 0; i < count; i++) {
        start(pool_worker, NULL);
        await_sleep(&arriving);
    }
}

enum { ROUNDS = 40 };

FRAME void await_result(int round) {
    pthread_mutex_lock(&first_lock);
    announce(&arriving);
    while (results <= round)
        pthread_cond_wait(&result_ready, &first_lock);
    pthread_mutex_unlock(&first_lock);
}

FRAME void *client(void *unused) {
    name_thread("client");
    for (int round = 0; round < ROUNDS; round++)
        await_result(round);
    return unused;
}

FRAME void publish_result(void) {
    pthread_mutex_lock(&first_lock);
    results++;
    pthread_mutex_unlock(&first_lock);
    pthread_cond_signal(&result_ready);
}

/* Four threads wait for work throughout, and one waits for the main thread's results. All wait on conditions. */
FRAME void stall_beside_pool(void) {
    start_pool(4);
    pthread_t thread = start(client, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        await_sleep(&arriving);
        burn_ms(5);
        publish_result();
    }
    join(thread);
}

FRAME void lost_wake_up(void) {
    await_result(0);
}

static pthread_barrier_t both_hold;

FRAME void *transfer_back(void *unused) {
    name_thread("back");
    pthread_mutex_lock(&second_lock);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&first_lock);
    return unused;
}

FRAME void transfer(void) {
    pthread_barrier_init(&both_hold, NULL, 2);
    pthread_mutex_lock(&first_lock);
    start(transfer_back, NULL);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&second_lock);
}

FRAME void *xmalloc(size_t size) {
    return keep(malloc(size));
}

FRAME void *grab(size_t size) {
    return xmalloc(size);
}

FRAME void load_table(void) {
    grab(3000000);
}

/* One block of each size from 1 to 1,000 bytes, and a large one behind two wrappers. */
FRAME void sizes(void) {
    for (size_t size = 1; size <= 1000; size++)
        free(xmalloc(size));
    load_table();
}

MAIN(CASE(stall_beside_pool), CASE(lost_wake_up), CASE(transfer), CASE(sizes))

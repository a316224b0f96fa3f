/* Locks whose names, counts and culprits are known. */
#include "sleepers.h"

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER, inner_lock = PTHREAD_MUTEX_INITIALIZER;
static int arriving;

FRAME void *victim(void *lock) {
    name_thread("victim");
    announce(&arriving);
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    return NULL;
}

static pthread_t queue_up(void *(*function)(void *), void *lock) {
    pthread_t thread = start(function, lock);
    await_sleep(&arriving);
    return thread;
}

/* Two acquisitions, one of which waits. */
FRAME void contend(pthread_mutex_t *lock) {
    pthread_mutex_lock(lock);
    pthread_t thread = queue_up(victim, lock);
    pthread_mutex_unlock(lock);
    join(thread);
}

/* 1,000 + 500 + 3 x 2 acquisitions; the failed tries are none. */
FRAME void counts(void) {
    for (int i = 0; i < 1000; i++) {
        pthread_mutex_lock(&the_lock);
        CHECK(pthread_mutex_trylock(&the_lock) == EBUSY);
        pthread_mutex_unlock(&the_lock);
    }
    for (int i = 0; i < 3; i++)
        contend(&the_lock);
    for (int i = 0; i < 500; i++)
        CHECK(pthread_mutex_trylock(&the_lock) == 0 && pthread_mutex_unlock(&the_lock) == 0);
}

struct account {
    long balance[2];
    pthread_mutex_t lock;
};
static struct account the_bank;

FRAME struct account *open_account(void) {
    return calloc(1, sizeof(struct account));
}

FRAME struct account *open_other_account(void) {
    struct account *account = malloc(sizeof *account);
    account->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return account;
}

FRAME void lock_on_stack(void) {
    pthread_mutex_t lock;
    pthread_mutex_init(&lock, NULL);
    contend(&lock);
    pthread_mutex_destroy(&lock);
}

FRAME void names(void) {
    contend(&the_lock);
    contend(&the_bank.lock);
    for (int i = 0; i < 5; i++)
        contend(&open_account()->lock);
    lock_on_stack();
}

/* Like std::mutex, these are never initialised or destroyed by a call. */
FRAME void reused_address(void) {
    struct account *first = open_account();
    uintptr_t address = (uintptr_t)keep(first);
    contend(&first->lock);
    free(first);
    struct account *second = open_other_account();
    CHECK((uintptr_t)keep(second) == address);
    contend(&second->lock);
    contend(&second->lock);
}

/* Prints the peak resident size. */
FRAME void short_lived(void) {
    static struct account *live[1000];
    for (long i = 0, count = number_argument(0); i < count; i++) {
        struct account **slot = &live[i % COUNT(live)];
        free(*slot);
        *slot = open_account();
        pthread_mutex_lock(&(*slot)->lock);
        pthread_mutex_unlock(&(*slot)->lock);
        if (i == 0)
            contend(&(*slot)->lock);
    }
    print_peak_kib();
}

/* Each of these globals is waited for once, by a try that times out. */
FRAME void many_globals(void) {
    static pthread_mutex_t locks[10000];
    join(start(keep, NULL));
    for (size_t i = 0; i < COUNT(locks); i++) {
        pthread_mutex_lock(&locks[i]);
        CHECK(pthread_mutex_timedlock(&locks[i], &(struct timespec){1, 0}) == ETIMEDOUT);
        pthread_mutex_unlock(&locks[i]);
    }
}

FRAME void sleep_holding(void) {
    usleep(300000);
}

FRAME void compute_holding(void) {
    burn_ms(100);
    pthread_mutex_unlock(&the_lock);
}

/* The second victim gets the lock from the first, who is not to blame. */
FRAME void convoy(void) {
    pthread_mutex_lock(&the_lock);
    pthread_t first = queue_up(victim, &the_lock), second = queue_up(victim, &the_lock);
    sleep_holding();
    compute_holding();
    join(first);
    join(second);
}

FRAME void *middleman(void *unused) {
    pthread_mutex_lock(&the_lock);
    announce(&arriving);
    pthread_mutex_lock(&inner_lock);
    pthread_mutex_unlock(&inner_lock);
    pthread_mutex_unlock(&the_lock);
    return unused;
}

FRAME void chain(void) {
    pthread_mutex_lock(&inner_lock);
    pthread_t middle = queue_up(middleman, NULL), last = queue_up(victim, &the_lock);
    sleep_holding();
    pthread_mutex_unlock(&inner_lock);
    join(middle);
    join(last);
}

static int closing;

FRAME void *lock_backwards(void *unused) {
    name_thread("backwards");
    pthread_mutex_lock(&inner_lock);
    queue_up(middleman, NULL);
    announce(&closing);
    pthread_mutex_lock(&the_lock);
    return unused;
}

/* Ends while two threads are stuck. */
FRAME void deadlock(void) {
    start(lock_backwards, NULL);
    await_sleep(&closing);
    nap_ms(50);
}

static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t readers_done;

FRAME void *reader(void *unused) {
    pthread_rwlock_rdlock(&table_lock);
    announce(&arriving);
    pthread_barrier_wait(&readers_done);
    pthread_rwlock_unlock(&table_lock);
    return unused;
}

FRAME void *writer(void *unused) {
    announce(&arriving);
    pthread_rwlock_wrlock(&table_lock);
    pthread_rwlock_unlock(&table_lock);
    return unused;
}

FRAME void two_readers(void) {
    pthread_barrier_init(&readers_done, NULL, 3);
    pthread_t first = queue_up(reader, NULL), second = queue_up(reader, NULL), third = queue_up(writer, NULL);
    nap_ms(300);
    pthread_barrier_wait(&readers_done);
    join(first);
    join(second);
    join(third);
}

FRAME void *jostle(void *unused) {
    unsigned seed = (unsigned)own_tid();
    for (int i = 0; i < 2000; i++) {
        pthread_mutex_lock(&the_lock);
        if (rand_r(&seed) % 50 == 0)
            usleep(200);
        for (int spin = rand_r(&seed) % 5000; spin > 0; spin--)
            keep(NULL);
        pthread_mutex_unlock(&the_lock);
    }
    return unused;
}

FRAME void free_for_all(void) {
    run_threads(4, jostle);
}

static pthread_spinlock_t spin_lock;

FRAME void *spinner(void *unused) {
    pthread_spin_lock(&spin_lock);
    pthread_spin_unlock(&spin_lock);
    return unused;
}

FRAME void spinning(void) {
    clockid_t clock;
    pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE);
    pthread_spin_lock(&spin_lock);
    pthread_t thread = start(spinner, NULL);
    CHECK(pthread_getcpuclockid(thread, &clock) == 0);
    while (clock_ns(clock) < 60000000)
        nap_ms(1);
    pthread_spin_unlock(&spin_lock);
    join(thread);
}

/* The lock is contended first, so that its holds are timed. */
FRAME void condition_wait(void) {
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    contend(&the_lock);
    pthread_mutex_lock(&the_lock);
    usleep(20000);
    struct timespec later = deadline(CLOCK_REALTIME, 500);
    CHECK(pthread_cond_timedwait(&never, &the_lock, &later) == ETIMEDOUT);
    pthread_mutex_unlock(&the_lock);
}

static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;

FRAME void *take_turns(void *mine) {
    static int turn;
    for (long round = number_argument(0); round > 0; round--) {
        pthread_mutex_lock(&the_lock);
        while (turn != (mine != NULL))
            pthread_cond_wait(&turn_changed, &the_lock);
        turn = !turn;
        pthread_cond_signal(&turn_changed);
        pthread_mutex_unlock(&the_lock);
    }
    return NULL;
}

/* N rounds of a condition, then N / 100 of a contended lock and a sleep. Prints the peak resident size. */
FRAME void steady(void) {
    pthread_t other = start(take_turns, "second");
    take_turns(NULL);
    join(other);
    for (long round = number_argument(0) / 100; round > 0; round--) {
        pthread_mutex_lock(&the_lock);
        CHECK(pthread_mutex_timedlock(&the_lock, &(struct timespec){1, 0}) == ETIMEDOUT);
        usleep(100);
        pthread_mutex_unlock(&the_lock);
    }
    print_peak_kib();
}

MAIN(CASE(counts), CASE(names), CASE(reused_address), CASE(short_lived), CASE(many_globals), CASE(convoy), CASE(chain),
     CASE(deadlock), CASE(two_readers), CASE(free_for_all), CASE(spinning), CASE(condition_wait), CASE(steady))

/* Awkward ways for threads to start and end. */
#include "sleepers.h"

#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>

static pthread_key_t key;

/* Asks to be called again, up to the last round of destructors that libc makes. */
FRAME void key_destructor(void *block) {
    int round = *(int *)block;
    free(block);
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS) {
        int *next = malloc(32);
        *next = round + 1;
        pthread_setspecific(key, next);
    }
}

FRAME void *short_thread(void *unused) {
    int *block = malloc(64);
    *block = 1;
    pthread_setspecific(key, block);
    return unused;
}

FRAME void many_short(void) {
    free(keep(malloc(1))); /* so that libprof's own key, if it has one, comes first */
    CHECK(pthread_key_create(&key, key_destructor) == 0);
    for (long left = number_argument(0); left > 0; left -= 4)
        run_threads(4, short_thread);
    print_peak_kib();
}

static pthread_barrier_t everybody;

FRAME void *crowd_member(void *unused) {
    keep(malloc(10));
    pthread_barrier_wait(&everybody);
    return unused;
}

FRAME void crowd(void) {
    static pthread_t threads[1500];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&everybody, NULL, COUNT(threads));
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], &small, crowd_member, NULL) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        join(threads[i]);
}

FRAME void *ask_for_attributes(void *unused) {
    pthread_attr_t attributes;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_destroy(&attributes);
    keep(malloc(21));
    return unused;
}

FRAME void attributes_first(void) {
    ask_for_attributes(NULL);
    join(start(ask_for_attributes, NULL));
}

FRAME void *on_small_stack(void *unused) {
    char space[4096];
    memset(keep(space), 1, sizeof space);
    keep(malloc(22));
    usleep(1000);
    if (arguments[2])
        exit(0);
    return unused;
}

/* With an argument, the small thread ends the process too. */
FRAME void smallest_stack(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, on_small_stack, NULL) == 0);
    join(thread);
}

/* Each stack is unmapped, and the next is of another size. */
FRAME void own_stacks(void) {
    for (size_t size = 1 << 16; size < 1 << 18; size += 1 << 14) {
        pthread_attr_t attributes;
        pthread_t thread;
        void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, stack, size) == 0);
        CHECK(pthread_create(&thread, &attributes, ask_for_attributes, NULL) == 0);
        join(thread);
        munmap(stack, size);
    }
}

static sem_t notified;

FRAME void on_timer(union sigval unused) {
    (void)unused;
    keep(malloc(31));
    sem_post(&notified);
}

/* libc starts these threads by a call that no wrapper sees. */
FRAME void started_by_libc(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    CHECK(sem_init(&notified, 0, 0) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL) == 0 && sem_wait(&notified) == 0);
}

/* The timer's signal is pending whenever libc's thread for it allocates. */
FRAME void busy_timer(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    CHECK(sem_init(&notified, 0, 0) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 20000}, {0, 20000}}, NULL) == 0);
    for (int i = 0; i < 20; i++)
        CHECK(sem_wait(&notified) == 0);
}

static int sleeper;

FRAME void *rename_self(void *name) {
    name_thread("first name");
    keep(malloc(23));
    prctl(PR_SET_NAME, name);
    return NULL;
}

FRAME void *be_renamed(void *unused) {
    keep(malloc(24));
    announce(&sleeper);
    pause();
    return unused;
}

FRAME void late_names(void) {
    join(start(rename_self, "second name"));
    join(start(rename_self, "same pthread_t"));
    pthread_t thread = start(be_renamed, NULL);
    await_sleep(&sleeper);
    CHECK(pthread_setname_np(thread, "given name") == 0);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

FRAME void clean_up(void *unused) {
    (void)unused;
    keep(malloc(25));
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

FRAME void *wait_for_ever(void *way) {
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    sem_t empty;
    sem_init(&empty, 0, 0);
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(clean_up, NULL);
    announce(&sleeper);
    if (way == (void *)0)
        pthread_cond_wait(&never, &mutex);
    else if (way == (void *)1)
        sem_wait(&empty);
    else if (way == (void *)2)
        poll(NULL, 0, -1);
    else
        sleep(1000);
    pthread_cleanup_pop(0);
    return NULL;
}

FRAME void cancelled_in_wait(void) {
    for (intptr_t way = 0; way < 4; way++) {
        pthread_t thread = start(wait_for_ever, (void *)way);
        await_sleep(&sleeper);
        nap_ms(20);
        pthread_cancel(thread);
        CHECK(join(thread) == PTHREAD_CANCELED);
    }
}

static int steps_taken;

FRAME void *with_cancel_pending(void *unused) {
    sem_t ready;
    sem_init(&ready, 0, 1);
    pthread_cancel(pthread_self());
    free(keep(malloc(26)));
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    steps_taken = 1;
    sem_wait(&ready); /* a cancellation point, even when it need not wait */
    steps_taken = 2;
    return unused;
}

FRAME void cancel_pending(void) {
    CHECK(join(start(with_cancel_pending, NULL)) == PTHREAD_CANCELED && steps_taken == 1);
}

FRAME void *outlive_main(void *main_thread) {
    join((pthread_t)main_thread);
    keep(malloc(27));
    return NULL;
}

FRAME void main_leaves_first(void) {
    start(outlive_main, (void *)pthread_self());
    pthread_exit(NULL);
}

FRAME void *allocate_for_ever(void *unused) {
    pthread_barrier_wait(&everybody);
    for (;;) {
        pthread_mutex_lock(&mutex);
        free(keep(malloc(28)));
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

FRAME void last_block(void) {
    keep(malloc(29));
}

FRAME void exit_while_allocating(void) {
    pthread_barrier_init(&everybody, NULL, 4);
    for (int i = 0; i < 3; i++)
        start(allocate_for_ever, NULL);
    pthread_barrier_wait(&everybody);
    nap_ms(5);
    last_block();
    exit(0);
}

FRAME void stays_single(void) {
    char text[4096];
    keep(malloc(30));
    usleep(1000);
    burn_ms(30);
    CHECK(__libc_single_threaded && strstr(task_file(own_tid(), "status", text, sizeof text), "Threads:\t1\n"));
}

MAIN(CASE(many_short), CASE(crowd), CASE(attributes_first), CASE(smallest_stack), CASE(own_stacks),
     CASE(started_by_libc), CASE(busy_timer), CASE(late_names), CASE(cancelled_in_wait), CASE(cancel_pending),
     CASE(main_leaves_first), CASE(exit_while_allocating), CASE(stays_single))

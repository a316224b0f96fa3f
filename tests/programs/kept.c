/* Programs that keep or lose blocks in known ways, and that wait to be scanned. */
#include "filled.h"
#include "sleepers.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

struct link {
    struct link *next;
    void *load;
};

struct link *closed_connections, **sessions;
void *first_owner, *second_owner;

FRAME struct link *new_connection(struct link *next) {
    struct link *link = malloc(sizeof(*link));
    *link = (struct link){next, read_message(65536)};
    return keep(link);
}

FRAME void lose(void) {
    for (int i = 0; i < 100; i++)
        new_connection(NULL);
}

FRAME struct link *new_ring_link(struct link *next) {
    struct link *link = calloc(1, 1000);
    link->next = next;
    return keep(link);
}

FRAME void lose_ring(void) {
    struct link *first = new_ring_link(NULL), *last = first;
    for (int i = 0; i < 9; i++)
        last = new_ring_link(last);
    first->next = last;
    keep(first);
}

FRAME void wipe_stack(void) {
    char dead[65536];
    memset(keep(dead), 0, sizeof(dead));
    keep(dead);
}

FRAME void lost_and_kept(void) {
    lose();
    lose_ring();
    for (int i = 0; i < 300; i++)
        closed_connections = new_connection(closed_connections);
    wipe_stack();
}

FRAME struct link **table_grow(void) {
    return keep(calloc(1024, sizeof(struct link *)));
}

FRAME struct link *session_new(struct link *next) {
    struct link *link = malloc(sizeof(*link));
    *link = (struct link){next, read_message(1000)};
    return keep(link);
}

FRAME void *new_owner(void *load) {
    void **owner = malloc(4096);
    *owner = load;
    return keep(owner);
}

FRAME void *new_shared(void) {
    return keep(filled(2L * MIB));
}

FRAME void *hold_on_stack(void *tid) {
    void *volatile own = read_message(3L * MIB);
    announce(tid);
    pause();
    return own ? tid : NULL;
}

FRAME void share(void) {
    void *shared = new_shared();
    first_owner = new_owner(shared);
    second_owner = new_owner(shared);
}

FRAME void keepers(void) {
    sessions = table_grow();
    for (int i = 0; i < 10000; i++)
        sessions[i % 1024] = session_new(sessions[i % 1024]);
    share();
    static int holder;
    start(hold_on_stack, &holder);
    await_sleep(&holder);
    wipe_stack();
}

/* A list of this many small blocks. */
FRAME void long_list(void) {
    for (long i = number_argument(0); i > 0; i--) {
        struct link *link = malloc(sizeof(*link));
        *link = (struct link){closed_connections, NULL};
        closed_connections = link;
    }
}

static sem_t turn_over;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

/* Each way to wait, which must not notice a scan. */
FRAME void *wait_unharmed(void *way) {
    struct epoll_event event;
    struct timespec end = deadline(CLOCK_REALTIME, 3600000);
    int fds[2];
    CHECK(pipe(fds) == 0);
    switch ((intptr_t)way) {
    case 0:
        poll(&(struct pollfd){.fd = fds[0], .events = POLLIN}, 1, 3600000);
        break;
    case 1:
        epoll_wait(epoll_create1(0), &event, 1, 3600000);
        break;
    case 2:
        sleep(3600);
        break;
    case 3:
        CHECK(read(fds[0], &event, 1) == 1);
        break;
    case 4:
        sem_timedwait(&turn_over, &end);
        break;
    case 5:
        pthread_mutex_lock(&mutex);
        pthread_cond_timedwait(&never, &mutex, &end);
        break;
    default:
        for (size_t i = 0;; i++) {
            char *block = filled(1 + i % 5000);
            CHECK(block[i % 5000] == 1);
            free(block);
        }
    }
    CHECK(way == NULL && errno == 0);
    return NULL;
}

/* Loses more at each line of its input. The arguments are the ways in which threads wait. */
FRAME void serving(void) {
    lost_and_kept();
    for (int i = 0; arguments[i + 2]; i++)
        start(wait_unharmed, (void *)number_argument(i));
    char line[8];
    for (puts("ready"); poll(&(struct pollfd){.events = POLLIN}, 1, -1) == 1; puts("ready")) {
        if (read(STDIN_FILENO, line, sizeof(line)) == 0) {
            CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
            return;
        }
        lose();
        wipe_stack();
    }
    CHECK(errno == 0);
}

/* Keeps all but the block that spans a multiple of 1 GiB. */
FRAME void lose_spanning(void) {
    static void *volatile blocks[40000];
    for (size_t i = 0; i < COUNT(blocks); i++) {
        uintptr_t start = (uintptr_t)keep(malloc(MIB));
        if (start >> 30 != (start + MIB - 1) >> 30)
            return;
        blocks[i] = (void *)start;
    }
}

FRAME void spanning_lost(void) {
    lose_spanning();
    wipe_stack();
}

FRAME void keep_at_each_depth(int depth) { // NOLINT(misc-no-recursion)
    void *volatile own = malloc(8);
    if (depth > 1)
        keep_at_each_depth(depth - 1);
    sem_post(&turn_over);
    pause();
    free(own);
}

FRAME void *keep_deeply(void *unused) {
    keep_at_each_depth(150);
    return unused;
}

/* Far more pairs of a thread and a stack than stacks. */
FRAME void many_keepers(void) {
    for (int i = 0; i < 200; i++) {
        start(keep_deeply, NULL);
        sem_wait(&turn_over);
    }
    CHECK(puts("ready") && getchar() == EOF);
}

FRAME void long_list_waits(void) {
    long_list();
    CHECK(puts("ready") && getchar() == EOF);
}

static void ignore(int number) {
    (void)number;
}

/* Alone, so that the request comes to this very wait. SIGUSR1 ends it. */
FRAME void awaiting(void) {
    sigset_t set;
    int number = 0, fds[2];
    CHECK(sigemptyset(&set) == 0 && sigaddset(&set, SIGUSR1) == 0 && pipe(fds) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
    char *block = filled(MIB);
    struct timespec end = deadline(CLOCK_REALTIME, 3600000);
    const char *way = arguments[2];
    if (strcmp(way, "sigwait") == 0)
        CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && puts("ready") && sigwait(&set, &number) == 0);
    else if (strcmp(way, "write") == 0)
        CHECK(puts("ready") && write(fds[1], block, MIB) < MIB);
    else if (strcmp(way, "nap") == 0)
        CHECK(puts("ready") && sleep(3) == 0);
    else if (strcmp(way, "sleep") == 0)
        CHECK(puts("ready") && sleep(3600) > 0);
    else
        CHECK(puts("ready") && (strcmp(way, "pause") == 0 ? pause() : sem_timedwait(&turn_over, &end)) == -1);
}

MAIN(CASE(awaiting), CASE(lost_and_kept), CASE(keepers), CASE(long_list), CASE(serving), CASE(spanning_lost),
     CASE(many_keepers), CASE(long_list_waits))

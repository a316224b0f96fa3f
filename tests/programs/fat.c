/* Programs that are large for one known reason each. */
#include "sleepers.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>

enum { MIB = 1 << 20, RW = PROT_READ | PROT_WRITE, PAIRS = 40000 };

static void *filled(size_t size) {
    return memset(keep(malloc(size)), 1, size);
}

static long private_kib(void) {
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    CHECK(read(fd, text, sizeof(text) - 1) > 0 && close(fd) == 0);
    return strtol(strstr(text, "RssAnon:") + strlen("RssAnon:"), NULL, 10);
}

/* Prints what the kernel says of it. */
static void plateau(void) {
    usleep(75000);
    printf("%lld %ld\n", (long long)clock_ns(CLOCK_MONOTONIC), private_kib());
    usleep(75000);
}

FRAME void by_sbrk(void) {
    memset(sbrk(16L * MIB), 1, 16L * MIB);
}

FRAME void by_sysv(void) {
    int id = shmget(IPC_PRIVATE, 20L * MIB, 0600);
    memset(shmat(id, NULL, 0), 1, 20L * MIB);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0);
}

FRAME void by_memfd(void) {
    int fd = memfd_create("cache", 0);
    CHECK(ftruncate(fd, 24L * MIB) == 0);
    memset(mmap(NULL, 24L * MIB, RW, MAP_SHARED, fd, 0), 1, 24L * MIB);
}

FRAME void by_dev_zero(void) {
    memset(mmap(NULL, 28L * MIB, RW, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0), 1, 28L * MIB);
}

FRAME void reserve(void) {
    keep(mmap(NULL, 1024L * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

FRAME void other_ways(void) {
    by_sbrk();
    by_sysv();
    by_memfd();
    by_dev_zero();
    reserve();
}

FRAME void *set_aside(void) {
    return keep(malloc(512L * MIB));
}

FRAME void load_rows(int count, size_t size) {
    for (int i = 0; i < count; i++)
        filled(size);
}

FRAME void untouched_block(void) {
    set_aside();
    load_rows(24, MIB);
}

/* As V8 does in one run of 64. glibc then goes on in mappings of its own. */
FRAME void blocked_break(void) {
    load_rows(1, 2000);
    void *end = sbrk(0);
    CHECK(mmap(end, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == end);
    load_rows(PAIRS, 2000);
    CHECK(sbrk(0) == end && munmap(end, MIB) == 0);
}

static char table[12 * MIB];

FRAME void *go_deep(void *tid) {
    char frame[4 * MIB];
    memset(keep(frame), 1, sizeof(frame));
    announce(tid);
    pause();
    return NULL;
}

/* 30 MiB of heap, 12 of globals, 8 of stacks and 16 of mappings. */
FRAME void every_part(void) {
    memset(keep(table), 1, sizeof(table));
    for (int i = 0, tid = 0; i < 2; i++) {
        start(go_deep, &tid);
        await_sleep(&tid);
    }
    memset(mmap(NULL, 16L * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 16L * MIB);
    load_rows(10 * MIB / 40, 40);
    load_rows(20, MIB);
    usleep(300000);
}

/* No call tells of the first two steps, and the last comes just before a sleep. */
FRAME void plateaus(void) {
    char *pages = mmap(NULL, 64L * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i <= 4; i++) {
        memset(pages, 1, 16L * MIB * i);
        plateau();
    }
    CHECK(madvise(pages, 40L * MIB, MADV_DONTNEED) == 0);
    plateau();
    void *block = filled(48L * MIB);
    plateau();
    free(block);
    plateau();
}

static void *messages[PAIRS], *ids[PAIRS];

FRAME void *read_message(size_t size) {
    return keep(filled(size));
}

FRAME void *remember_id(void) {
    return keep(filled(24));
}

/* With an argument of 1 it is cured: the ids are allocated first. */
FRAME void *written_block(void) {
    return memset(keep(malloc(64 << 10)), 1, 64 << 10);
}

FRAME void *reserved_block(void) {
    return keep(malloc(64 << 10));
}

FRAME void side_by_side(void) {
    static void *volatile blocks[1500];
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = i % 3 ? reserved_block() : written_block();
}

FRAME const volatile char *only_read(size_t size) {
    return keep(number_argument(0) ? calloc(size, 1) : mmap(NULL, size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

FRAME void zero_pages(void) {
    const volatile char *zeros = only_read(128L * MIB);
    for (size_t at = 0; at < 128L * MIB; at += 4096)
        CHECK(!zeros[at]);
    memset(keep(malloc(16L * MIB)), 1, 16L * MIB);
}

/* Too many for one step. It goes on until its input ends. */
FRAME void many_mappings(void) {
    static char *mappings[5000];
    for (size_t i = 0; i < COUNT(mappings); i++) {
        mappings[i] = mmap(NULL, 4L * 4096, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(mprotect(mappings[i] + 3L * 4096, 4096, PROT_NONE) == 0);
    }
    for (size_t i = 0; i < COUNT(mappings); i++)
        memset(mappings[i], 1, 2L * 4096);
    puts("ready");
    while (!poll(&(struct pollfd){0, POLLIN, 0}, 1, 5))
        continue;
}

FRAME void pinned(void) {
    for (int i = 0; i < PAIRS && number_argument(0); i++)
        ids[i] = remember_id();
    for (int i = 0; i < PAIRS; i++) {
        messages[i] = read_message(2000);
        ids[i] = ids[i] ?: remember_id();
    }
    for (int i = 0; i < PAIRS; i++)
        free(messages[i]);
    malloc_trim(0);
    plateau();
}

/* One late block keeps glibc from giving back the rest. With an argument of 1 it is cured. */
FRAME void untrimmed(void) {
    for (int i = 0; i < PAIRS; i++)
        messages[i] = read_message(2000);
    ids[0] = read_message(2000);
    for (int i = 0; i < PAIRS; i++)
        free(messages[i]);
    if (number_argument(0))
        malloc_trim(0);
    plateau();
}

static sem_t turn_over;

FRAME void *take_turn(void *unused) {
    for (int i = 0; i < PAIRS / 4; i++)
        messages[i] = read_message(2000);
    read_message(2000);
    for (int i = 0; i < PAIRS / 4; i++)
        free(messages[i]);
    sem_post(&turn_over);
    pause();
    return unused;
}

FRAME void arenas(void) {
    for (int i = 0; i < 5; i++) {
        start(take_turn, NULL);
        sem_wait(&turn_over);
    }
    plateau();
}

FRAME void frees_at_exit(void) {
    for (int i = 0; i < PAIRS; i++)
        messages[i] = read_message(2000);
    ids[0] = read_message(2000);
    burn_ms(300);
    for (int i = 0; i < PAIRS; i++)
        free(messages[i]);
}

FRAME void loads_early(void) {
    load_rows(PAIRS, 2000);
    usleep(1500000);
    load_rows(10, 2000);
}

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

FRAME void *log_request(void) {
    return keep(filled(40000));
}

FRAME void cache_and_log(void) {
    messages[0] = read_message(400000);
    ids[0] = log_request();
}

FRAME void two_sizes(int count) {
    for (int i = 0; i < count; i++)
        free(keep(malloc(i % 4 ? 100 : 5000)));
}

FRAME void one_size(void) {
    for (int i = 0; i < 100000; i++)
        free(keep(malloc(72)));
}

FRAME void few_blocks(void) {
    two_sizes(200);
}

FRAME void many_blocks(void) {
    two_sizes(2000000);
}

FRAME void long_lived(void) {
    for (int i = 0; i < 100; i++)
        ids[i] = keep(malloc(300));
    usleep(200000);
    for (int i = 0; i < 100; i++)
        free(ids[i]);
}

FRAME void sizes(void) {
    one_size();
    few_blocks();
    many_blocks();
    long_lived();
}

FRAME char *append(char *text, size_t size) {
    return keep(realloc(text, size));
}

/* Each block after the buffer makes it move. Prints the bytes copied. With an argument of 1 the size is doubled. */
FRAME void appending(void) {
    char *text = append(NULL, 4096);
    size_t copied = 0;
    for (size_t size = 4096, next; size < 100000; size = next) {
        next = number_argument(0) ? 2 * size : size + 64;
        uintptr_t old = (uintptr_t)text;
        keep(malloc(next));
        text = append(text, next);
        copied += (uintptr_t)text == old ? 0 : size;
    }
    printf("%zu\n", copied);
}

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
    for (int i = 0; i < PAIRS; i++) {
        uintptr_t start = (uintptr_t)keep(malloc(MIB));
        if (start >> 30 != (start + MIB - 1) >> 30)
            return;
        messages[i] = (void *)start;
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

MAIN(CASE(awaiting), CASE(other_ways), CASE(untouched_block), CASE(blocked_break), CASE(every_part), CASE(plateaus),
     CASE(side_by_side), CASE(zero_pages), CASE(many_mappings), CASE(pinned), CASE(untrimmed), CASE(arenas),
     CASE(frees_at_exit), CASE(loads_early), CASE(lost_and_kept), CASE(keepers), CASE(long_list), CASE(cache_and_log),
     CASE(sizes), CASE(appending), CASE(serving), CASE(spanning_lost), CASE(many_keepers), CASE(long_list_waits))

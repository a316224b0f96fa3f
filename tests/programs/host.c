/* Hosts that are particular about descriptors, errno, limits and text. */
#include "sleepers.h"

#include <locale.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>

FRAME void some_work(void) {
    keep(malloc(50));
    usleep(1000);
}

FRAME void first_descriptor(void) {
    some_work();
    for (int fd = 3; fd < 1024; fd++)
        CHECK(fcntl(fd, F_GETFD) == -1);
    CHECK(open("/dev/null", O_RDONLY) == 3);
}

FRAME void *work_in_thread(void *unused) {
    some_work();
    return unused;
}

/* Leaves files 3 to 19, each holding "mine". */
FRAME void reuses_descriptors(void) {
    some_work();
    closefrom(3);
    for (int fd = 3; fd < 20; fd++) {
        char name[16];
        snprintf(name, sizeof name, "file%d", fd);
        CHECK(open(name, O_RDWR | O_CREAT | O_TRUNC, 0600) == fd && pwrite(fd, "mine", 4, 0) == 4);
    }
    join(start(work_in_thread, NULL));
    for (int fd = 3; fd < 20; fd++)
        CHECK(lseek(fd, 0, SEEK_CUR) == 0);
}

#define KEEPS_ERRNO(call) (errno = EDOM, (void)(call), CHECK(errno == EDOM))

FRAME void *check_errno(void *unused) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec soon = deadline(CLOCK_REALTIME, 2);
    sem_t semaphore;
    void *block;
    char byte;
    KEEPS_ERRNO(block = malloc(10));
    KEEPS_ERRNO(free(block));
    KEEPS_ERRNO(pthread_mutex_lock(&mutex));
    KEEPS_ERRNO(pthread_mutex_timedlock(&mutex, &soon));
    KEEPS_ERRNO(pthread_cond_timedwait(&condition, &mutex, &soon));
    KEEPS_ERRNO(pthread_mutex_unlock(&mutex));
    KEEPS_ERRNO(usleep(2000));
    KEEPS_ERRNO(sem_init(&semaphore, 0, 1) || sem_wait(&semaphore));
    CHECK(sem_timedwait(&semaphore, &soon) == -1 && errno == ETIMEDOUT);
    CHECK(read(-1, &byte, 1) == -1 && errno == EBADF);
    CHECK(open("/no/such/file", O_RDONLY) == -1 && errno == ENOENT);
    CHECK(mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED && errno == EINVAL);
    return unused;
}

FRAME void keeps_errno(void) {
    check_errno(NULL);
    join(start(check_errno, NULL));
}

FRAME void branch(int depth);

FRAME void left(int depth) {
    branch(depth);
}

FRAME void right(int depth) {
    branch(depth);
}

FRAME void branch(int depth) {
    if (depth == 0) {
        free(keep(malloc(1)));
    } else {
        left(depth - 1);
        right(depth - 1);
    }
}

/* One byte from each of 2^N stacks, which makes the ledger grow and the profile large. */
FRAME void many_stacks(void) {
    branch((int)number_argument(0));
}

/* Lowers a limit (its number, then its value) while it runs, then goes on to need more of everything. */
FRAME void lowers_limit(void) {
    rlim_t value = (rlim_t)number_argument(1);
    some_work();
    CHECK(setrlimit((int)number_argument(0), &(struct rlimit){value, value}) == 0);
    branch(15);
}

/* Descriptor 2 becomes a data file. */
FRAME void reuses_stderr(void) {
    CHECK(close(2) == 0 && open("data", O_WRONLY | O_CREAT, 0600) == 2 && write(2, "mine", 4) == 4);
}

/* Prints the peak resident size. An ordinary user's limit is too low for all that is mapped with libprof. */
FRAME void locks_its_memory(void) {
    CHECK(mlockall(geteuid() ? MCL_FUTURE : MCL_CURRENT | MCL_FUTURE) == 0);
    branch(8);
    keep(malloc(200000));
    print_peak_kib();
}

static long status_kib(const char *key) {
    static char status[8192];
    int fd = open("/proc/self/status", O_RDONLY);
    CHECK(read(fd, status, sizeof(status) - 1) > 0 && close(fd) == 0);
    return strtol(strstr(status, key) + strlen(key), NULL, 10);
}

/* Under a limit of 8 MiB, with so many MiB of its own. */
FRAME void locks_within_a_limit(void) {
    const size_t size = (size_t)number_argument(1) << 20;
    CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}) == 0);
    some_work();
    char *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = 0;
    int result = mlockall((int)number_argument(0));
    printf("%d %d\n", result, errno);
    unsigned char resident = 0;
    CHECK(mincore(area, 1, &resident) == 0);
    long locked_kib = status_kib("VmLck:");
    branch(14);
    char *later = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("resident %d, locked %d, later %d with %ld MiB\n", resident & 1, locked_kib > (long)size >> 10,
           later != MAP_FAILED, (status_kib("VmLck:") - locked_kib) >> 10);
}

static long count_mappings(void) {
    static char text[65536];
    long count = 0;
    int fd = open("/proc/self/maps", O_RDONLY);
    for (ssize_t length; (length = read(fd, text, sizeof(text))) > 0;)
        while (length > 0)
            count += text[--length] == '\n';
    close(fd);
    return count;
}

static void *map_pair(void) {
    size_t page = (size_t)getpagesize();
    char *pair = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pair != MAP_FAILED);
    return mprotect(pair + page, page, PROT_NONE) == 0 ? pair : NULL;
}

/* At vm.max_map_count a new mapping succeeds as long as the kernel can join it to the last. Where that limit is out
 * of reach, the count shows the same. */
FRAME void sits_at_the_map_limit(void) {
    some_work();
    for (int i = 0; i < 70000 && map_pair(); i++)
        continue;
    long before = count_mappings();
    branch(15);
    for (int i = 0; i < 60000; i++)
        CHECK(mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    printf("%d\n", count_mappings() - before <= 1);
}

static pthread_barrier_t barrier;

static void *meet_and_stay(void *unused) {
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

/* Prints the mappings for each thread, rounded. */
FRAME void has_many_threads(void) {
    enum { THREADS = 400 };
    long before = count_mappings();
    pthread_barrier_init(&barrier, NULL, 2);
    for (int i = 0; i < THREADS; i++) {
        start(meet_and_stay, NULL);
        pthread_barrier_wait(&barrier);
    }
    printf("%ld\n", (count_mappings() - before + THREADS / 4) / THREADS);
}

FRAME void *take_name(void *name) {
    name_thread(name);
    some_work();
    return NULL;
}

/* Each argument names a thread. */
FRAME void odd_text(void) {
    CHECK(setlocale(LC_ALL, "de_DE.UTF-8") != NULL);
    printf("%.1f\n", 1.5);
    for (char **name = arguments + 2; *name; name++)
        join(start(take_name, *name));
}

FRAME void in_window(void) {
    keep(malloc(2));
}

FRAME void outside_window(void) {
    keep(malloc(1));
}

/* For a window from 1 s to 2 s. A block from before the window is freed inside it. */
/* Prints when its first sleep began and ended, and when its second began. */
FRAME void three_phases(void) {
    void *early = malloc(1000);
    outside_window();
    long first_ns = clock_ns(CLOCK_MONOTONIC);
    usleep(1300000);
    long woke_ns = clock_ns(CLOCK_MONOTONIC);
    free(early);
    in_window();
    long second_ns = clock_ns(CLOCK_MONOTONIC);
    usleep(900000);
    outside_window();
    printf("%ld %ld %ld\n", first_ns, woke_ns, second_ns);
}

MAIN(CASE(some_work), CASE(first_descriptor), CASE(reuses_descriptors), CASE(keeps_errno), CASE(many_stacks),
     CASE(lowers_limit), CASE(reuses_stderr), CASE(locks_its_memory), CASE(locks_within_a_limit),
     CASE(sits_at_the_map_limit), CASE(has_many_threads), CASE(odd_text), CASE(three_phases))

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
FRAME void three_phases(void) {
    void *early = malloc(1000);
    outside_window();
    usleep(1300000);
    free(early);
    in_window();
    usleep(900000);
    outside_window();
}

MAIN(CASE(some_work), CASE(first_descriptor), CASE(reuses_descriptors), CASE(keeps_errno), CASE(many_stacks),
     CASE(lowers_limit), CASE(reuses_stderr), CASE(locks_its_memory), CASE(odd_text), CASE(three_phases))

/* Programs that are started without libprof and attached to. Each prints "ready", and ends when its input does. */
#include "cases.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum { BLOCKS = 1000, BLOCK_BYTES = 100, MESSAGE_BYTES = 1 << 20, NAP_MS = 7 };

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER, second_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int is_over;

/* Says "ready", and returns the next letter; 0 at the end. */
FRAME char await_order(void) {
    char letter = 0;
    puts("ready");
    errno = EDOM;
    CHECK(read(STDIN_FILENO, &letter, 1) >= 0 && errno == EDOM);
    return letter;
}

static void *(*volatile allocate_from_data)(size_t) = malloc;
static int (*volatile sleep_from_data)(useconds_t) = usleep;
static void *(*volatile allocate_from_copy)(size_t);
static void *volatile kept[BLOCKS], *earlier[BLOCKS];

FRAME void by_name(void) {
    for (int i = 0; i < BLOCKS; i++)
        free(keep(malloc(BLOCK_BYTES)));
    for (int i = 0; i < BLOCKS; i++)
        kept[i] = realloc(keep(calloc(1, BLOCK_BYTES)), 2UL * BLOCK_BYTES);
}

FRAME void by_pointers(void) {
    free(allocate_from_data(BLOCK_BYTES));
    free(allocate_from_copy(BLOCK_BYTES));
    sleep_from_data(20000);
}

FRAME void by_plugin(void) {
    void *plugin = dlopen(arguments[2], RTLD_LAZY);
    CHECK(plugin != NULL);
    ((void (*)(void))dlsym(plugin, "plugin_work"))();
}

FRAME void lose_some(void) {
    for (int i = 0; i < 3; i++)
        memset(keep(malloc(4000)), 1, 4000);
    for (int i = 0; i < BLOCKS; i++)
        free(keep(malloc(BLOCK_BYTES)));
}

FRAME void *lock_once(void *unused) {
    pthread_mutex_lock(&first_lock);
    pthread_mutex_unlock(&first_lock);
    return unused;
}

FRAME void in_child(void) {
    int status = 0;
    if (fork() == 0) {
        by_name();
        _exit(dlsym(RTLD_DEFAULT, "usleep") == (void *)sleep_from_data &&
                      *(const unsigned char *)allocate_from_copy != 0xe9
                  ? 0
                  : 1);
    }
    CHECK(wait(&status) > 0 && status == 0);
}

static int (*volatile closer)(FILE *);

FRAME void print_much(void) {
    CHECK(closer == pclose);
    printf("%*s\n", 100000, "");
}

static void print_calls(void) {
    Dl_info info;
    CHECK(dladdr((void *)sleep_from_data, &info) && dlsym(RTLD_DEFAULT, "usleep") == (void *)sleep_from_data);
    printf("%s %x\n", basename(info.dli_fname), *(const unsigned *)dlsym(RTLD_NEXT, "malloc"));
}

static void obeying(void) {
    allocate_from_copy = dlsym(RTLD_DEFAULT, "malloc");
    closer = (int (*)(FILE *))dlsym(RTLD_DEFAULT, "pclose");
    for (int i = 0; i < BLOCKS; i++)
        earlier[i] = malloc(BLOCK_BYTES);
    for (char order; (order = await_order());) {
        for (int i = 0; order == 'w' && i < BLOCKS; i++) {
            free(earlier[i]);
            earlier[i] = NULL;
        }
        if (order == 'w') {
            by_name();
            by_pointers();
            join(start(lock_once, NULL));
        } else if (order == 'p') {
            by_plugin();
        } else if (order == 'l') {
            lose_some();
        } else if (order == 'f') {
            in_child();
        } else if (order == 'm') {
            print_much();
        } else if (order == 'e') {
            clearenv();
        } else if (order == 'c') {
            print_calls();
        } else if (order == 'x') {
            execl("/bin/true", "true", NULL);
        }
    }
}

static pthread_barrier_t both_hold;

FRAME void take_both(pthread_mutex_t *outer, pthread_mutex_t *inner) {
    pthread_mutex_lock(outer);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(inner);
}

FRAME void *transfer(void *unused) {
    name_thread("transfer");
    take_both(&first_lock, &second_lock);
    return unused;
}

FRAME void *audit(void *unused) {
    name_thread("audit");
    take_both(&second_lock, &first_lock);
    return unused;
}

static void deadlocked(void) {
    pthread_barrier_init(&both_hold, NULL, 3);
    pthread_t thread = start(transfer, NULL);
    start(audit, NULL);
    pthread_barrier_wait(&both_hold);
    puts("ready");
    join(thread);
}

FRAME void *hold_for_ever(void *unused) {
    pthread_mutex_lock(&first_lock);
    start(lock_once, NULL);
    puts("ready");
    sleep(1000);
    return unused;
}

static void hung(void) {
    join(start(hold_for_ever, NULL));
}

FRAME void spin(void) {
    for (;;)
        __asm__ volatile("");
}

/* Its first wait ends with no wrapped call after it. */
static void waking(void) {
    await_order();
    spin();
}

static int channels[4][2];

static void *send_messages(void *argument) {
    static char messages[4][MESSAGE_BYTES];
    size_t way = (size_t)argument;
    char *message = messages[way];
    struct iovec parts[] = {{message, 1000}, {message + 1000, MESSAGE_BYTES - 1000}};
    struct msghdr whole = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    int fd = channels[way][1];
    for (size_t i = 0; i < MESSAGE_BYTES; i++)
        message[i] = (char)(i % 251);
    while (!is_over)
        CHECK(MESSAGE_BYTES == (way == 0   ? write(fd, message, MESSAGE_BYTES)
                                : way == 1 ? writev(fd, parts, COUNT(parts))
                                : way == 2 ? sendmsg(fd, &whole, 0)
                                           : send(fd, message, MESSAGE_BYTES, 0)));
    close(fd);
    return NULL;
}

static void *receive_messages(void *argument) {
    enum { PART_BYTES = MESSAGE_BYTES / 2 };
    static char parts[4][PART_BYTES];
    size_t way = (size_t)argument;
    for (size_t total = 0;;) {
        ssize_t size = way < 2 ? read(channels[way][0], parts[way], PART_BYTES / 16)
                               : recv(channels[way][0], parts[way], PART_BYTES, MSG_WAITALL);
        CHECK(size == 0 || (way < 2 ? size > 0 : size == PART_BYTES));
        if (!size)
            return NULL;
        for (size_t i = 0; i < (size_t)size; i += 97)
            CHECK(parts[way][i] == (char)((total + i) % MESSAGE_BYTES % 251));
        total += (size_t)size;
        CHECK(usleep(2000) == 0);
    }
}

/* A timed call must end by its timeout, and never before. */
static void *nap(void *way) {
    const struct timespec time = to_timespec(NAP_MS * 1000000L);
    int fd = epoll_create1(0);
    struct epoll_event event;
    sem_t never;
    sigset_t set;
    sem_init(&never, 0, 0);
    sigemptyset(&set);
    while (!is_over) {
        int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        struct timespec until = deadline(CLOCK_REALTIME, NAP_MS + 1);
        CHECK((size_t)way != 0 || nanosleep(&time, NULL) == 0);
        CHECK((size_t)way != 1 || poll(NULL, 0, NAP_MS) == 0);
        CHECK((size_t)way != 2 || epoll_wait(fd, &event, 1, NAP_MS) == 0);
        CHECK((size_t)way != 3 || (sigtimedwait(&set, NULL, &time) < 0 && errno == EAGAIN));
        CHECK((size_t)way != 4 || (sem_timedwait(&never, &until) < 0 && errno == ETIMEDOUT));
        CHECK(clock_ns(CLOCK_MONOTONIC) - start_ns >= time.tv_nsec);
    }
    return NULL;
}

static void blocking(void) {
    pthread_t threads[13];
    size_t count = 0;
    for (size_t way = 0; way < COUNT(channels); way++) {
        CHECK((way < 2 ? pipe(channels[way]) : socketpair(AF_UNIX, SOCK_STREAM, 0, channels[way])) == 0);
        threads[count++] = start(send_messages, (void *)way);
        threads[count++] = start(receive_messages, (void *)way);
    }
    for (size_t way = 0; count < COUNT(threads); way++)
        threads[count++] = start(nap, (void *)way);
    while (await_order())
        continue;
    is_over = 1;
    while (count)
        join(threads[--count]);
    puts("done");
}

static void note_end(int number) {
    is_over = number;
}

/* One thread that never sleeps, with values in vector registers. SIGTERM ends it. */
static void computing(void) {
    signal(SIGTERM, note_end);
    puts("ready");
    while (!is_over) {
        double sum = 0;
        for (int i = 1; i <= (int)opaque(200); i++)
            sum += i * 0.5;
        char *block = keep(malloc((size_t)sum));
        CHECK(sum == 10050 && block);
        free(block);
    }
    puts("done");
}

static void sandboxed(void) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
    obeying();
}

static void undumpable(void) {
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    obeying();
}

FRAME int stay_in_loader(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    return await_order() + 1;
}

static void in_loader(void) {
    dl_iterate_phdr(stay_in_loader, NULL);
}

MAIN(CASE(obeying), CASE(deadlocked), CASE(hung), CASE(waking), CASE(blocking), CASE(computing), CASE(sandboxed),
     CASE(undumpable), CASE(in_loader))

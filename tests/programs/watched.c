/* Programs to launch, watch and kill. Those that wait print "ready" first. */
#include "cases.h"

#include <signal.h>
#include <sys/prctl.h>

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static void *kept;

FRAME void hoard(size_t size) {
    kept = keep(malloc(size));
}

/* Each line of input makes it hoard more. */
static void serve(void) {
    puts("ready");
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        hoard(1000);
        puts("ready");
    }
}

FRAME void waits(void) {
    hoard(12345);
    serve();
}

FRAME void exits(void) {
    hoard(12345);
    exit((int)number_argument(0));
}

FRAME void raises(void) {
    hoard(12345);
    raise((int)number_argument(0));
}

FRAME void exits_unseen(void) {
    hoard(12345);
#ifdef __x86_64__
    __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(7));
#else
    __asm__ volatile("mov x8, %0; mov x0, 7; svc 0" : : "i"(SYS_exit_group) : "x0", "x8");
#endif
}

FRAME void hides(void) {
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    waits();
}

FRAME void drops_privileges(void) {
    CHECK(setgid(65534) == 0 && setuid(65534) == 0);
    waits();
}

/* Prints each signal that it gets, until SIGTERM. */
FRAME void listens(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    puts("ready");
    for (int number = 0; number != SIGTERM;) {
        CHECK(sigwait(&all, &number) == 0);
        printf("%d\n", number);
    }
}

FRAME void *wait_for_queue(void *unused) {
    name_thread("waiter");
    pthread_mutex_lock(&queue_lock);
    return unused;
}

FRAME void *churn(void *unused) {
    name_thread("churner");
    for (;;) {
        free(keep(malloc(100000)));
        usleep(1000);
    }
    return unused;
}

FRAME void busy(void) {
    name_thread("boss");
    hoard(3 << 20);
    pthread_mutex_lock(&queue_lock);
    start(wait_for_queue, NULL);
    start(churn, NULL);
    serve();
}

MAIN(CASE(waits), CASE(exits), CASE(raises), CASE(exits_unseen), CASE(hides), CASE(drops_privileges), CASE(listens),
     CASE(busy))

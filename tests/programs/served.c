/* A service that does what each letter of its input says, and then prints "ready". */
#include "sleepers.h"

static pthread_mutex_t store_lock = PTHREAD_MUTEX_INITIALIZER, second_lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks[100];
static size_t block_count;

FRAME void grow(void) {
    blocks[block_count++] = keep(malloc(1000000));
}

FRAME void churn(void) {
    for (int i = 0; i < 100; i++)
        free(keep(malloc(50000)));
}

FRAME void *want_lock(void *tid) {
    pthread_mutex_lock(&second_lock);
    announce(tid);
    pthread_mutex_lock(&store_lock);
    pthread_mutex_unlock(&store_lock);
    pthread_mutex_unlock(&second_lock);
    return NULL;
}

FRAME void hold_lock(char order) {
    int waiter = 0;
    pthread_mutex_lock(&store_lock);
    pthread_t thread = start(want_lock, &waiter);
    await_sleep(&waiter);
    if (order == 'd') {
        puts("ready");
        pthread_mutex_lock(&second_lock);
    }
    usleep(100000);
    pthread_mutex_unlock(&store_lock);
    join(thread);
}

FRAME void compute(void) {
    burn_ms(300);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0);
    for (char order = 0; argc && puts("ready") >= 0 && read(STDIN_FILENO, &order, 1) == 1;) {
        if (order == 'g')
            grow();
        else if (order == 'f')
            free(blocks[--block_count]);
        else if (order == 'c')
            churn();
        else if (order == 'l' || order == 'd')
            hold_lock(order);
        else if (order == 'r')
            compute();
        else if (order == 'n')
            pthread_setname_np(pthread_self(), "renamed");
        else if (order == 'x')
            execv("/proc/self/exe", argv);
    }
    return 0;
}

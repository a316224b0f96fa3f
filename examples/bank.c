/* Two tellers move money between two accounts in opposite directions, and deadlock. It never ends by itself. */
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t savings_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t checking_lock = PTHREAD_MUTEX_INITIALIZER;
static long savings, checking;

static __attribute__((noinline)) void save(long amount) {
    pthread_mutex_lock(&checking_lock);
    checking -= amount;
    usleep(1000);
    pthread_mutex_lock(&savings_lock);
    savings += amount;
    pthread_mutex_unlock(&savings_lock);
    pthread_mutex_unlock(&checking_lock);
}

static __attribute__((noinline)) void withdraw(long amount) {
    pthread_mutex_lock(&savings_lock);
    savings -= amount;
    usleep(1000);
    pthread_mutex_lock(&checking_lock);
    checking += amount;
    pthread_mutex_unlock(&checking_lock);
    pthread_mutex_unlock(&savings_lock);
}

static void *teller(void *unused) {
    for (;;)
        withdraw(10);
    return unused;
}

int main(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, teller, NULL) != 0)
        return 1;
    for (;;)
        save(10);
}

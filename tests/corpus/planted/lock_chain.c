// Clients wait for the table's lock. Its holder waits for the log's lock, whose holder sleeps as it rotates the log.
// Most of the waiting is for the first lock, but its holder does nothing slow.
// function: rotate_log
#include "../corpus.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, log_lock = PTHREAD_MUTEX_INITIALIZER;
static long rows, log_lines;

NOINLINE static void log_change(void) {
    pthread_mutex_lock(&log_lock);
    log_lines++;
    pthread_mutex_unlock(&log_lock);
}

NOINLINE static void insert_row(void) {
    pthread_mutex_lock(&table_lock);
    rows++;
    log_change();
    pthread_mutex_unlock(&table_lock);
}

NOINLINE static void rotate_log(void) {
    pthread_mutex_lock(&log_lock);
    SLEEP_MS(35);
    log_lines = 0;
    pthread_mutex_unlock(&log_lock);
}

static void *log_keeper(void *unused) {
    while (running()) {
        rotate_log();
        SLEEP_MS(8);
    }
    return unused;
}

static void *client(void *unused) {
    while (running()) {
        COMPUTE_MS(0.2);
        insert_row();
    }
    return unused;
}

int main(void) {
    start_idle_pool(8);
    start_timer(50);
    pthread_t keeper = spawn("log", log_keeper, NULL);
    run_team("client", 6, client);
    pthread_join(keeper, NULL);
}

// Forked workers share a scoreboard and its mutex. Another process sleeps under the mutex as it saves the board.
// function: checkpoint_scoreboard
#include "../corpus.h"
#include <sys/mman.h>

static struct scoreboard {
    pthread_mutex_t lock;
    long served;
} * board;

NOINLINE static void record_request(void) {
    pthread_mutex_lock(&board->lock);
    board->served++;
    pthread_mutex_unlock(&board->lock);
}

NOINLINE static void checkpoint_scoreboard(void) {
    pthread_mutex_lock(&board->lock);
    SLEEP_MS(30);
    pthread_mutex_unlock(&board->lock);
}

NOINLINE static void worker_main(void) {
    start_listener();
    while (running()) {
        COMPUTE_MS(0.4);
        record_request();
    }
}

NOINLINE static void checkpointer_main(void) {
    while (running()) {
        checkpoint_scoreboard();
        SLEEP_MS(8);
    }
}

int main(void) {
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(board != MAP_FAILED);
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&board->lock, &shared);
    void (*roles[])(void) = {worker_main, worker_main, worker_main, checkpointer_main};
    for (int i = 0; i < 4; i++) {
        if (fork() == 0) {
            roles[i]();
            return 0;
        }
    }
    while (wait(NULL) > 0) {
    }
}

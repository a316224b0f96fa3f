// Handlers take a session lock very briefly, and now and then one of them sleeps under it. A lock for statistics is
// taken more often, and does no harm.
// function: expire_sessions
#include "../corpus.h"

static pthread_mutex_t sessions_lock = PTHREAD_MUTEX_INITIALIZER, stats_lock = PTHREAD_MUTEX_INITIALIZER;

NOINLINE static void count_request(void) {
    pthread_mutex_lock(&stats_lock);
    COMPUTE_MS(0.01);
    pthread_mutex_unlock(&stats_lock);
}

NOINLINE static void touch_session(void) {
    pthread_mutex_lock(&sessions_lock);
    COMPUTE_MS(0.02);
    pthread_mutex_unlock(&sessions_lock);
}

NOINLINE static void expire_sessions(void) {
    pthread_mutex_lock(&sessions_lock);
    SLEEP_MS(15);
    pthread_mutex_unlock(&sessions_lock);
}

static void *handler(void *index) {
    for (long request = (long)index * 7; running(); request++) {
        count_request();
        touch_session();
        if (request % 25 == 0)
            expire_sessions();
        COMPUTE_MS(0.2);
        count_request();
    }
    return NULL;
}

int main(void) {
    start_idle_pool(8);
    start_listener();
    run_team("handler", 5, handler);
}

// One thread locks a stream and then the settings. Another locks the settings and then the stream.
// kind: deadlock
// stop: 1.5
#include "../corpus.h"

static pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *log_file;
static int generation;

NOINLINE static void dump_settings(void) {
    flockfile(log_file);
    fputs("settings:\n", log_file);
    SLEEP_MS(5);
    pthread_mutex_lock(&settings_lock);
    fprintf(log_file, "generation %d\n", generation);
    pthread_mutex_unlock(&settings_lock);
    funlockfile(log_file);
}

NOINLINE static void reload_settings(void) {
    pthread_mutex_lock(&settings_lock);
    generation++;
    SLEEP_MS(5);
    flockfile(log_file);
    fputs("reloaded\n", log_file);
    funlockfile(log_file);
    pthread_mutex_unlock(&settings_lock);
}

static void *reloader(void *unused) {
    for (;;) {
        reload_settings();
        SLEEP_MS(1);
    }
    return unused;
}

int main(void) {
    log_file = fopen("/dev/null", "w");
    check(log_file != NULL);
    start_idle_pool(4);
    start_timer(20);
    SLEEP_MS(100);
    spawn("reloader", reloader, NULL);
    for (;;)
        dump_settings();
}

// One upload's error path does not count itself done, so the batch is awaited for ever while a timer ticks.
// kind: hang
// stop: 2
#include "../corpus.h"

enum { PARTS = 40, REJECTED_PART = 23 };

static struct queue parts = QUEUE_INIT;
static pthread_mutex_t batch_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t batch_done = PTHREAD_COND_INITIALIZER;
static int outstanding = PARTS;

static NOINLINE bool upload_part(long part) {
    SLEEP_MS(10);
    return part != REJECTED_PART;
}

static void *uploader(void *unused) {
    for (long part = queue_pop(&parts); part != END; part = queue_pop(&parts)) {
        if (!upload_part(part))
            continue;
        pthread_mutex_lock(&batch_lock);
        if (--outstanding == 0)
            pthread_cond_signal(&batch_done);
        pthread_mutex_unlock(&batch_lock);
    }
    return unused;
}

static NOINLINE void await_batch(void) {
    pthread_mutex_lock(&batch_lock);
    while (outstanding > 0)
        pthread_cond_wait(&batch_done, &batch_lock);
    pthread_mutex_unlock(&batch_lock);
}

int main(void) {
    start_timer(100);
    start_listener();
    for (int i = 0; i < 3; i++)
        pthread_detach(spawn("uploader", uploader, NULL));
    for (long part = 0; part < PARTS; part++)
        queue_push(&parts, part);
    await_batch();
    return 0;
}

// A log shipper's stages share rings guarded by semaphores. The last one sleeps on every batch, and backs up the
// others, though they use more CPU.
// function: upload_batch
// events: +cpu
#include "../corpus.h"
#include <semaphore.h>

enum { SLOTS = 4 };

static struct ring {
    sem_t free, used;
    long items[SLOTS];
    unsigned head, tail;
} lines, batches;

NOINLINE static void ring_put(struct ring *ring, long item) {
    while (sem_wait(&ring->free)) {
    }
    ring->items[ring->tail++ % SLOTS] = item;
    sem_post(&ring->used);
}

NOINLINE static long ring_get(struct ring *ring) {
    while (sem_wait(&ring->used)) {
    }
    long item = ring->items[ring->head++ % SLOTS];
    sem_post(&ring->free);
    return item;
}

NOINLINE static void encode_batch(void) {
    COMPUTE_MS(2);
}

NOINLINE static void upload_batch(void) {
    SLEEP_MS(12);
}

static void *encoder(void *unused) {
    for (long batch; (batch = ring_get(&lines)) != END;) {
        encode_batch();
        ring_put(&batches, batch);
    }
    ring_put(&batches, END);
    return unused;
}

static void *uploader(void *unused) {
    while (ring_get(&batches) != END)
        upload_batch();
    return unused;
}

int main(void) {
    sem_init(&lines.free, 0, SLOTS);
    sem_init(&lines.used, 0, 0);
    sem_init(&batches.free, 0, SLOTS);
    sem_init(&batches.used, 0, 0);
    start_timer(10);
    start_listener();
    pthread_t stages[] = {spawn("encoder", encoder, NULL), spawn("uploader", uploader, NULL)};
    for (long batch = 0; running(); batch++) {
        COMPUTE_MS(0.5);
        ring_put(&lines, batch);
    }
    ring_put(&lines, END);
    pthread_join(stages[0], NULL);
    pthread_join(stages[1], NULL);
}

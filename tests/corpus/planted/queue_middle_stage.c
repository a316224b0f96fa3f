// A backup tool reads, compresses and stores blocks through condition queues. Compression sets the pace.
// function: compress_block
// events: +cpu
#include "../corpus.h"

static struct queue raw = QUEUE_INIT, packed = QUEUE_INIT;

NOINLINE static void read_block(void) {
    COMPUTE_MS(0.4);
}

NOINLINE static void compress_block(void) {
    COMPUTE_MS(5);
}

NOINLINE static void store_block(void) {
    SLEEP_MS(1);
}

static void *compressor(void *unused) {
    for (long block; (block = queue_pop(&raw)) != END;) {
        compress_block();
        queue_push(&packed, block);
    }
    queue_push(&packed, END);
    return unused;
}

static void *writer(void *unused) {
    while (queue_pop(&packed) != END)
        store_block();
    return unused;
}

int main(void) {
    start_idle_pool(4);
    start_timer(100);
    pthread_t stages[] = {spawn("compressor", compressor, NULL), spawn("writer", writer, NULL)};
    for (long block = 0; running(); block++) {
        read_block();
        queue_push(&raw, block);
    }
    queue_push(&raw, END);
    pthread_join(stages[0], NULL);
    pthread_join(stages[1], NULL);
}

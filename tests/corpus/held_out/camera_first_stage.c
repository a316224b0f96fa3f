// Three threads joined by pipes. The first is slow, so the other two are starved of frames.
// function: demosaic_frame
// events: +cpu
#include "../corpus.h"

struct frame {
    long number;
    char pixels[1016];
};

static int to_scaler[2], to_muxer[2];

static NOINLINE void demosaic_frame(struct frame *frame) {
    COMPUTE_MS(7);
    frame->number++;
}

static NOINLINE void scale_frame(struct frame *frame) {
    COMPUTE_MS(0.8);
    frame->pixels[0] = 1;
}

static void *capture(void *unused) {
    struct frame frame = {0};
    while (running()) {
        demosaic_frame(&frame);
        check(write(to_scaler[1], &frame, sizeof frame) == sizeof frame);
    }
    close(to_scaler[1]);
    return unused;
}

static void *scaler(void *unused) {
    struct frame frame;
    while (read(to_scaler[0], &frame, sizeof frame) == sizeof frame) {
        scale_frame(&frame);
        check(write(to_muxer[1], &frame, sizeof frame) == sizeof frame);
    }
    close(to_muxer[1]);
    return unused;
}

int main(void) {
    check(pipe(to_scaler) == 0 && pipe(to_muxer) == 0);
    start_idle_pool(4);
    start_timer(40);
    pthread_t first = spawn("capture", capture, NULL);
    pthread_t second = spawn("scaler", scaler, NULL);
    struct frame frame;
    while (read(to_muxer[0], &frame, sizeof frame) == sizeof frame)
        COMPUTE_MS(0.3);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    return 0;
}

// Three processes joined by pipes decode, scale and write frames. The middle one is slow: the first finds its pipe
// full, and the last finds its own empty.
// function: scale_frame
// events: +cpu
#include "../corpus.h"

static char frame[16384];

NOINLINE static bool receive_frame(int input) {
    for (size_t done = 0; done < sizeof frame;) {
        ssize_t got = read(input, frame + done, sizeof frame - done);
        if (got <= 0)
            return false;
        done += got;
    }
    return true;
}

NOINLINE static void send_frame(int output) {
    check(write(output, frame, sizeof frame) == sizeof frame);
}

NOINLINE static void decode_frame(void) {
    COMPUTE_MS(1);
}

NOINLINE static void scale_frame(void) {
    COMPUTE_MS(7);
}

NOINLINE static void mux_frame(void) {
    COMPUTE_MS(0.5);
}

int main(void) {
    int decoded[2], scaled[2];
    check(pipe(decoded) == 0);
    if (fork() == 0) {
        while (running()) {
            decode_frame();
            send_frame(decoded[1]);
        }
        return 0;
    }
    close(decoded[1]);
    check(pipe(scaled) == 0);
    if (fork() == 0) {
        while (receive_frame(decoded[0])) {
            scale_frame();
            send_frame(scaled[1]);
        }
        return 0;
    }
    close(scaled[1]);
    start_idle_pool(3);
    while (receive_frame(scaled[0]))
        mux_frame();
    while (wait(NULL) > 0) {
    }
}

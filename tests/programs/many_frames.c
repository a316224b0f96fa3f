/* Allocates under 256 return addresses. FRAME_BYTES changes their unwind rules, and no address. */
#include <stdlib.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

static void *volatile kept;

#define FOUR_TIMES(call) call, call, call, call

static __attribute__((noinline)) void allocate(void) {
    volatile char frame[FRAME_BYTES];
    frame[0] = 1;
    FOUR_TIMES((FOUR_TIMES((FOUR_TIMES((FOUR_TIMES(kept = malloc(10))))))));
    frame[0]++;
}

int main(void) {
    allocate();
    return 0;
}

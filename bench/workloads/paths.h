/* descend(path, levels) allocates and frees 32 bytes, at another stack for each path below 2^levels. */
#pragma once

#include "timing.h"

FRAME void descend(long path, int level);

FRAME void left(long path, int level) {
    descend(path, level);
    __asm__ volatile("");
}

FRAME void right(long path, int level) {
    descend(path, level);
    __asm__ volatile("");
}

FRAME void descend(long path, int level) {
    if (level == 0) {
        void *volatile block = malloc(32);
        free(block);
    } else {
        (path >> (level - 1) & 1 ? right : left)(path, level - 1);
    }
}

/* What `top` shows at one moment: totals and three lists, with rates since the moment before. */
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/view/view.h"

enum board_list { LIST_THREADS, LIST_LOCKS, LIST_SITES, LISTS };

/* A row has each amount both as a total and as a rate per second. */
enum board_amount {
    AMOUNT_CPU_NS,
    AMOUNT_WAIT_NS, /* a thread's blocked time; the time waited for a lock */
    AMOUNT_WAIT_COUNT,
    AMOUNT_ALLOC_COUNT,
    AMOUNT_ALLOC_BYTES,
    AMOUNT_LIVE_BYTES,
    AMOUNTS
};

enum board_mood { MOOD_PLAIN, MOOD_BUSY, MOOD_CONTENDED };

struct board_row {
    size_t key; /* the same from one moment to the next */
    const char *name;
    char *state; /* what a thread waits in, or who holds a lock; or NULL */
    enum board_mood mood;
    int64_t tid;
    int64_t totals[AMOUNTS], rates[AMOUNTS];
    UT_hash_handle hh; /* by key, while the board is built */
};

struct board {
    const char *id, *command;
    const char *alarm; /* a deadlock or a hang; or NULL */
    int64_t pid, duration_ns, peak_bytes;
    struct board_row whole;
    GPtrArray *lists[LISTS];
};

/* The view has one process. `before` may be NULL; the rates are then those since the process started. */
struct board *board_create(struct view *view, const struct board *before);
void board_destroy(struct board *board);

/* Draws a board with ncurses, and reads the keys. */
#pragma once

#include "analyzer/base/memory.h"
#include "analyzer/top/board.h"

#include <stdbool.h>

struct top_screen {
    void *terminal;
    MemoryGuard guard;
    char sort_key; /* or 0, for each list's own order */
    bool reversed, paused, quit;
    const char *notice; /* shown in the title; or NULL */
};

/* Takes over the terminal until screen_close. */
bool screen_open(struct top_screen *screen, GError **error);
void screen_close(struct top_screen *screen);

/* Sorts the board's lists too. */
void screen_draw(const struct top_screen *screen, struct board *board);

/* Waits for a key or a new size, for at most that long. Draw again afterwards. */
void screen_wait(struct top_screen *screen, int timeout_ms);

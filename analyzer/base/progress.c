#include "analyzer/base/progress.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { FIRST_DELAY_US = 500000, REDRAW_US = 100000 };

static bool stopped, visible;
static gint64 next_draw_us;

void progress_show(const char *activity, size_t done, size_t total) {
    if (stopped)
        return;
    gint64 now_us = g_get_monotonic_time();
    if (!next_draw_us) {
        stopped = !isatty(STDERR_FILENO) || g_strcmp0(g_getenv("TERM"), "dumb") == 0;
        next_draw_us = now_us + FIRST_DELAY_US;
    }
    if (now_us < next_draw_us)
        return;
    next_draw_us = now_us + REDRAW_US;
    visible = true;
    if (total)
        fprintf(stderr, "\r%s: %zu of %zu\033[K", activity, done, total);
    else
        fprintf(stderr, "\r%s: %zu\033[K", activity, done);
}

void progress_clear(void) {
    if (visible)
        fputs("\r\033[K", stderr);
    visible = false;
}

void progress_stop(void) {
    progress_clear();
    stopped = true;
}

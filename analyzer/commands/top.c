#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/options.h"
#include "analyzer/input/partners.h"
#include "analyzer/top/screen.h"
#include "common/units.h"

#include <string.h>

enum {
    LEAST_INTERVAL_MS = 50,
    MOST_INTERVAL_MS = 3600 * 1000,
    REST_PER_WORK = 3, /* a large profile is read less often, so that watching takes at most a quarter of a CPU */
};

struct top {
    struct options options;
    int pid, interval_ms;
    struct profile *profile; /* kept, so that each binary is opened once */
    struct board *board;
};

static bool parse_interval(const char *text, int *interval_ms, GError **error) {
    uint64_t interval_ns = 0;
    const char *cause = units_parse_time(text, &interval_ns);
    if (cause)
        return error_set(error, "--interval: '%s': %s", text, cause);
    *interval_ms = (int)CLAMP(interval_ns / 1000000, LEAST_INTERVAL_MS, MOST_INTERVAL_MS);
    return true;
}

static bool parse(struct top *top, int argc, char **argv, GError **error) {
    g_autofree char *interval = NULL;
    const GOptionEntry entries[] = {
        {"interval", 'd', 0, G_OPTION_ARG_FILENAME, &interval, "Time between two readings (1s)", "TIME"}, {0}};
    const struct usage usage = {
        .synopsis = "top [OPTIONS] PID",
        .summary = "Shows a running process's heap, allocation rate, hot locks and what each thread waits in\n"
                   "now. The process must run under libprof.so. It gets no signal and is not paused.",
        .examples = "Keys:\n"
                    "  c w a m g n    Sort by CPU, waiting, allocation rate, live memory, growth or name\n"
                    "  r              Reverse the order\n"
                    "  p              Pause, and go on\n"
                    "  q              Quit\n\n"
                    "Examples:\n"
                    "  analyzer top $(pidof server)\n"
                    "  analyzer top --interval 250ms --thread worker 4242",
        .groups = OPTIONS_VIEW | OPTIONS_INPUT,
        .unlisted = "pid process ignore-process alone metric reverse lines top suppressions",
        .entries = entries,
    };
    if (!options_parse(&top->options, &usage, argc, argv, error) ||
        !parse_interval(interval ?: "1s", &top->interval_ms, error))
        return false;
    return (top->pid = options_take_pid(&top->options, "top", error));
}

static bool read_board(struct top *top, GError **error) {
    g_ptr_array_unref(input_take_processes(top->profile));
    if (!input_read_live(top->profile, top->pid, error))
        return false;
    partners_read(top->profile);
    g_autoptr(View) view = view_create(top->profile, &top->options.view);
    struct board *board = board_create(view, top->board);
    g_clear_pointer(&top->board, board_destroy);
    top->board = board;
    return true;
}

static int64_t now_ms(void) {
    return g_get_monotonic_time() / 1000;
}

/* After a failure the last board stays, and the process is tried again: it may only be in an exec. */
static void watch(struct top *top, struct top_screen *screen) {
    int64_t due_ms = now_ms() + top->interval_ms;
    while (!screen->quit) {
        int64_t start_ms = now_ms();
        if (start_ms >= due_ms) {
            if (!screen->paused)
                screen->notice = read_board(top, NULL) ? NULL : "ended";
            due_ms = now_ms() + MAX(top->interval_ms, (now_ms() - start_ms) * REST_PER_WORK);
        }
        screen_draw(screen, top->board);
        screen_wait(screen, (int)MAX(due_ms - now_ms(), 0));
    }
}

int command_top(int argc, char **argv, GError **error) {
    struct top top = {0};
    struct top_screen screen = {0};
    bool ready = parse(&top, argc, argv, error);
    if (ready) {
        progress_stop();
        top.profile = input_create(&top.options.input);
        ready = read_board(&top, error) && screen_open(&screen, error);
    }
    if (ready) {
        watch(&top, &screen);
        screen_close(&screen);
    }
    g_clear_pointer(&top.board, board_destroy);
    g_clear_pointer(&top.profile, profile_destroy);
    options_deinit(&top.options);
    return ready ? STATUS_DONE : STATUS_ERROR;
}

#include "analyzer/top/screen.h"

#include "analyzer/base/error.h"
#include "analyzer/base/words.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { MAX_COLUMNS = 6, NUMBER_WIDTH = 11, LEAST_NAME_WIDTH = 16, LEAST_STATE_WIDTH = 38, TITLE_ROWS = 2 };

#define SORT_KEYS "cwamgn"

enum shape { TOTAL, PER_SECOND, PERCENT };

struct column {
    const char *title;
    enum board_amount amount;
    enum shape shape;
    enum unit unit;
    char sort_key;
};

/* Columns are dropped from the right on a narrow screen. The first is the list's own order. */
static const struct layout {
    const char *name_title, *state_title, *when_empty;
    struct column columns[MAX_COLUMNS];
} layouts[LISTS] = {
    [LIST_THREADS] = {"THREAD",
                      "NOW",
                      "no threads",
                      {{"CPU", AMOUNT_CPU_NS, PERCENT, UNIT_NS, 'c'},
                       {"BLOCKED", AMOUNT_WAIT_NS, PERCENT, UNIT_NS, 'w'},
                       {"ALLOCATED/s", AMOUNT_ALLOC_BYTES, PER_SECOND, UNIT_BYTES, 'a'},
                       {"LIVE", AMOUNT_LIVE_BYTES, TOTAL, UNIT_BYTES, 'm'}}},
    [LIST_LOCKS] = {"LOCK",
                    "NOW",
                    "no thread has waited for a lock",
                    {{"WAIT/s", AMOUNT_WAIT_NS, PER_SECOND, UNIT_NS, 'w'},
                     {"WAITS/s", AMOUNT_WAIT_COUNT, PER_SECOND, UNIT_COUNT, 0},
                     {"IN ALL", AMOUNT_WAIT_NS, TOTAL, UNIT_NS, 0}}},
    [LIST_SITES] = {"ALLOCATION SITE",
                    NULL,
                    "no allocations",
                    {{"LIVE", AMOUNT_LIVE_BYTES, TOTAL, UNIT_BYTES, 'm'},
                     {"GROWTH/s", AMOUNT_LIVE_BYTES, PER_SECOND, UNIT_BYTES, 'g'},
                     {"ALLOCATED/s", AMOUNT_ALLOC_BYTES, PER_SECOND, UNIT_BYTES, 'a'},
                     {"CALLS/s", AMOUNT_ALLOC_COUNT, PER_SECOND, UNIT_COUNT, 0}}},
};

static void restore_terminal(void *nothing G_GNUC_UNUSED) {
    endwin();
}

bool screen_open(struct top_screen *screen, GError **error) {
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(error, "top needs a terminal; analyzer --pid PID prints one report");
    setlocale(LC_CTYPE, "");
    /* The archive's own ncurses does not know where this system keeps its terminals. */
    g_setenv("TERMINFO_DIRS", ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo", FALSE);
    screen->terminal = newterm(NULL, stdout, stdin);
    if (!screen->terminal)
        return error_set(error, "top cannot draw on a terminal of type '%s'; set TERM", g_getenv("TERM") ?: "");
    memory_guard_init(&screen->guard, restore_terminal, NULL);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    curs_set(0);
    if (!*(g_getenv("NO_COLOR") ?: "") && start_color() == OK && use_default_colors() == OK) {
        init_pair(MOOD_BUSY, COLOR_GREEN, -1);
        init_pair(MOOD_CONTENDED, COLOR_RED, -1);
    }
    return true;
}

void screen_close(struct top_screen *screen) {
    memory_guard_deinit(&screen->guard);
    endwin();
    delscreen(screen->terminal);
}

static int64_t value_of(const struct board_row *row, const struct column *column) {
    return (column->shape == TOTAL ? row->totals : row->rates)[column->amount];
}

struct order {
    const struct column *column; /* NULL for by name */
    bool reversed;
};

static int compare_rows(const void *left, const void *right, void *data) {
    const struct board_row *a = *(const struct board_row *const *)left;
    const struct board_row *b = *(const struct board_row *const *)right;
    const struct order *order = data;
    const struct column *column = order->column;
    int result = !column ? 0
                         : quantity_descending(value_of(a, column), value_of(b, column))
                               ?: quantity_descending(a->totals[column->amount], b->totals[column->amount]);
    result = result ?: strcmp(a->name, b->name) ?: quantity_descending(b->tid, a->tid);
    return order->reversed ? -result : result;
}

static struct order order_of(const struct top_screen *screen, const struct layout *layout) {
    struct order order = {screen->sort_key == 'n' ? NULL : layout->columns, screen->reversed};
    for (const struct column *column = layout->columns; column->title; column++)
        if (screen->sort_key && column->sort_key == screen->sort_key)
            order.column = column;
    return order;
}

static void put(int y, int x, int width, const char *text) {
    width = MIN(width, COLS - x);
    if (width <= 0)
        return;
    g_autofree char *fitted = words_shorten(text, width);
    mvaddstr(y, x, fitted);
}

/* For text whose start matters most. A cut is shown, since half a name or a number reads as another. */
static void put_start(int y, int x, const char *text) {
    int room = COLS - x;
    if (words_width(text) <= room) {
        put(y, x, room, text);
        return;
    }
    g_autofree char *start = g_utf8_substring(text, 0, CLAMP(room - 3, 0, g_utf8_strlen(text, -1)));
    g_autofree char *shortened = g_strconcat(start, "...", NULL);
    put(y, x, room, shortened);
}

/* Where the cells of one list go. */
struct grid {
    int name_width;
    const struct column *shown[MAX_COLUMNS + 1];
};

static char *label_of(const struct board_row *row) {
    return row->tid ? g_strdup_printf("%s/%" G_GINT64_FORMAT, row->name, row->tid) : g_strdup(row->name);
}

static struct grid grid_of(const struct layout *layout, const GPtrArray *rows, int count, const struct order *order) {
    struct grid grid = {.name_width = LEAST_NAME_WIDTH};
    for (int i = 0; i < count; i++) {
        g_autofree char *label = label_of(rows->pdata[i]);
        grid.name_width = MAX(grid.name_width, words_width(label));
    }
    grid.name_width = MIN(grid.name_width, MAX(layout->state_title ? COLS / 3 : COLS * 2 / 5, LEAST_NAME_WIDTH));
    int room = (COLS - grid.name_width - (layout->state_title ? LEAST_STATE_WIDTH : 0)) / (NUMBER_WIDTH + 1);
    int shown = 0;
    for (const struct column *column = layout->columns; column->title; column++)
        if (shown < MAX(room, 1))
            grid.shown[shown++] = column;
        else if (column == order->column)
            grid.shown[shown - 1] = column;
    if (!layout->state_title)
        grid.name_width = MAX(grid.name_width, COLS - shown * (NUMBER_WIDTH + 1));
    return grid;
}

/* `cells` has one text for each column shown. */
static void put_line(int y, const struct grid *grid, const char *name, char **cells, const char *state,
                     enum board_mood mood) {
    put(y, 0, grid->name_width, name);
    int x = grid->name_width;
    for (; *cells; cells++) {
        x += NUMBER_WIDTH + 1;
        put(y, MAX(x - words_width(*cells), 0), NUMBER_WIDTH + 1, *cells);
    }
    color_set((short)mood, NULL);
    put_start(y, x + 2, state ?: "");
    color_set(MOOD_PLAIN, NULL);
}

static char *format_cell(const struct board_row *row, const struct column *column) {
    int64_t value = value_of(row, column);
    if (value == 0)
        return g_strdup("-");
    if (column->shape == PERCENT)
        return g_strdup_printf("%.0f%%", MIN((double)value / 1e7, 100.0));
    return g_strdup(quantity_format(column->unit, value).text);
}

static void draw_list(const struct top_screen *screen, const struct layout *layout, GPtrArray *rows, int y, int count) {
    struct order order = order_of(screen, layout);
    g_ptr_array_sort_with_data(rows, compare_rows, &order);
    count = MIN(count, (int)rows->len);
    struct grid grid = grid_of(layout, rows, count, &order);
    const char *sign = screen->reversed ? "^" : "*";
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const struct column **column = grid.shown; *column; column++)
        g_ptr_array_add((GPtrArray *)builder, g_strconcat(*column == order.column ? sign : "", (*column)->title, NULL));
    g_auto(GStrv) titles = g_strv_builder_end(builder);
    g_autofree char *more = g_strdup_printf(" (%d of %u)", count, rows->len);
    g_autofree char *title =
        g_strconcat(order.column ? "" : sign, layout->name_title, count < (int)rows->len ? more : "", NULL);
    mvhline(y, 0, ' ' | A_REVERSE, COLS);
    attron(A_REVERSE);
    put_line(y, &grid, title, titles, layout->state_title, MOOD_PLAIN);
    attroff(A_REVERSE);
    if (rows->len == 0)
        put(y + 1, 0, COLS, layout->when_empty);
    for (int i = 0; i < count; i++) {
        const struct board_row *row = rows->pdata[i];
        char *cells[MAX_COLUMNS + 1] = {0};
        for (int j = 0; grid.shown[j]; j++)
            cells[j] = format_cell(row, grid.shown[j]);
        g_autofree char *label = label_of(row);
        put_line(y + 1 + i, &grid, label, cells, row->state, row->mood);
        for (char **cell = cells; *cell; cell++)
            g_free(*cell);
    }
}

static void draw_title(const struct top_screen *screen, const struct board *board) {
    const char *notice = screen->notice ?: screen->paused ? "paused" : NULL;
    g_autofree char *head = notice ? g_strdup_printf("[%s]  ", notice) : g_strdup("");
    g_autofree char *title =
        g_strdup_printf("%spid %" G_GINT64_FORMAT "  up %s  ", head, board->pid, TIME_TEXT(board->duration_ns));
    attron(A_BOLD);
    put(0, 0, COLS, title);
    put(0, words_width(title), COLS, board->command);
    attroff(A_BOLD);
    const struct board_row *whole = &board->whole;
    g_autofree char *heap =
        g_strdup_printf("Heap %s, peak %s; allocating %s/s in %s calls/s", BYTES_TEXT(whole->totals[AMOUNT_LIVE_BYTES]),
                        BYTES_TEXT(board->peak_bytes), BYTES_TEXT(whole->rates[AMOUNT_ALLOC_BYTES]),
                        COUNT_TEXT(whole->rates[AMOUNT_ALLOC_COUNT]));
    put_start(1, 0, heap);
    color_set(MOOD_CONTENDED, NULL);
    put_start(TITLE_ROWS, 0, board->alarm ?: "");
    color_set(MOOD_PLAIN, NULL);
}

void screen_draw(const struct top_screen *screen, struct board *board) {
    erase();
    draw_title(screen, board);
    /* The lists take a line each in turn, so a short one leaves its share to the others. */
    int heights[LISTS] = {0};
    int gap = LINES >= 20;
    int first = TITLE_ROWS + (gap || board->alarm);
    int room = LINES - first - 1 - LISTS * (1 + gap) + gap;
    for (int turn = 0; turn < LINES * LISTS && room > 0; turn++) {
        int list = turn % LISTS;
        if (heights[list] < MAX((int)board->lists[list]->len, 1)) {
            heights[list]++;
            room--;
        }
    }
    for (int list = 0, y = first; list < LISTS; y += 1 + heights[list++] + gap)
        if (heights[list] > 0)
            draw_list(screen, &layouts[list], board->lists[list], y, heights[list]);
    if (LINES > TITLE_ROWS)
        put_start(LINES - 1, 0, "q quit  p pause  r reverse  by: c cpu  w wait  a alloc  m live  g growth  n name");
    refresh();
}

static bool terminal_is_gone(void) {
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

void screen_wait(struct top_screen *screen, int timeout_ms) {
    timeout(timeout_ms);
    int key = getch();
    if (key == 'q' || key == 'Q' || (key == ERR && terminal_is_gone()))
        screen->quit = true;
    else if (key == 'p' || key == ' ')
        screen->paused = !screen->paused;
    else if (key == 'r')
        screen->reversed = !screen->reversed;
    else if (key == ('L' & 0x1f))
        clearok(stdscr, TRUE);
    else if (key > 0 && key <= 'z' && strchr(SORT_KEYS, key))
        screen->sort_key = (char)key;
}

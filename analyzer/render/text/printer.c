#include "analyzer/render/text/printer.h"

#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LOG_WIDTH = 120, LEAST_WIDTH = 60, LEAST_NAME_WIDTH = 20, GAP = 2, MAX_COLUMNS = 16 };

struct printer printer_open(FILE *out) {
    struct printer printer = {.out = out, .width = LOG_WIDTH, .terminal = fileno(out) >= 0 && isatty(fileno(out))};
    struct winsize size;
    if (printer.terminal && ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col)
        printer.width = MAX(size.ws_col, LEAST_WIDTH);
    printer.colour = printer.terminal && !*(g_getenv("NO_COLOR") ?: "") && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return printer;
}

void printer_print(const struct printer *printer, enum style style, const char *format, ...) {
    static const char *const codes[] = {[STYLE_BOLD] = "1",
                                        [STYLE_DIM] = "2",
                                        [STYLE_FINDING] = "1;35",
                                        [STYLE_WARNING] = "33",
                                        [STYLE_COMMAND] = "36"};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (printer->terminal)
        progress_stop();
    if (printer->colour && codes[style])
        fprintf(printer->out, "\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, printer->out);
}

void printer_heading(const struct printer *printer, const char *title, const char *remark) {
    fputc('\n', printer->out);
    printer_print(printer, STYLE_BOLD, "%s", title);
    if (remark)
        printer_print(printer, STYLE_DIM, "  %s", remark);
    fputc('\n', printer->out);
}

void printer_sentence(const struct printer *printer, enum style style, const char *text) {
    enum { INDENT = 4 };
    g_auto(GStrv) words = g_strsplit(text, " ", printer->terminal ? 0 : 1);
    int column = INDENT - 1;
    fputs("  -", printer->out);
    for (char **word = words; *word; word++) {
        int width = 1 + words_width(*word);
        if (column >= INDENT && column + width > printer->width) {
            column = INDENT - 1;
            fprintf(printer->out, "\n%*s", column, "");
        }
        printer_print(printer, style, " %s", *word);
        column += width;
    }
    fputc('\n', printer->out);
}

struct grid_row {
    enum style style;
    bool header;
    int count;
    char *cells[MAX_COLUMNS];
};

struct grid {
    const char *alignments;
    GArray *rows;
};

struct grid *grid_create(const char *alignments) {
    g_assert(strlen(alignments) <= MAX_COLUMNS);
    struct grid *grid = g_new(struct grid, 1);
    *grid = (struct grid){alignments, g_array_new(FALSE, FALSE, sizeof(struct grid_row))};
    return grid;
}

static struct grid_row *row_at(const struct grid *grid, unsigned index) {
    return &g_array_index(grid->rows, struct grid_row, index);
}

void grid_row(struct grid *grid, enum style style) {
    g_array_append_vals(grid->rows, &(struct grid_row){.style = style}, 1);
}

void grid_header(struct grid *grid, const char *const *titles) {
    grid_row(grid, STYLE_DIM);
    row_at(grid, grid->rows->len - 1)->header = true;
    for (size_t i = 0; grid->alignments[i]; i++)
        grid_text(grid, titles[i]);
}

void grid_cell(struct grid *grid, const char *format, ...) {
    struct grid_row *row = row_at(grid, grid->rows->len - 1);
    g_assert(grid->alignments[row->count]);
    va_list arguments;
    va_start(arguments, format);
    row->cells[row->count++] = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void grid_text(struct grid *grid, const char *text) {
    grid_cell(grid, "%s", text);
}

static void measure(const struct grid *grid, const struct printer *printer, int *widths) {
    int total = 0;
    for (int column = 0; grid->alignments[column]; column++) {
        bool used = false;
        for (unsigned i = 0; i < grid->rows->len; i++) {
            const struct grid_row *row = row_at(grid, i);
            int width = words_width(row->cells[column] ?: "");
            widths[column] = MAX(widths[column], width);
            used |= width && !row->header;
        }
        widths[column] *= used;
        total += used ? GAP + widths[column] : 0;
    }
    while (total > printer->width && !printer->keeps_names) {
        int widest = -1;
        for (int column = 0; grid->alignments[column]; column++)
            if (grid->alignments[column] == 'L' && widths[column] > (widest < 0 ? LEAST_NAME_WIDTH : widths[widest]))
                widest = column;
        if (widest < 0)
            break;
        widths[widest]--;
        total--;
    }
}

static void print_row(const struct grid *grid, const struct grid_row *row, const int *widths,
                      const struct printer *printer) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (int column = 0; column < row->count; column++) {
        if (!widths[column])
            continue;
        g_autofree char *cell = words_shorten(row->cells[column], widths[column]);
        int padding = widths[column] - words_width(cell);
        bool right = grid->alignments[column] == 'r';
        g_string_append_printf(line, "%*s%s%*s", GAP + (right ? padding : 0), "", cell, right ? 0 : padding, "");
    }
    printer_print(printer, row->style, "%s", g_strchomp(line->str));
    fputc('\n', printer->out);
}

void grid_finish(struct grid *grid, const struct printer *printer) {
    int widths[MAX_COLUMNS] = {0};
    measure(grid, printer, widths);
    for (unsigned i = 0; i < grid->rows->len; i++) {
        struct grid_row *row = row_at(grid, i);
        print_row(grid, row, widths, printer);
        for (int column = 0; column < row->count; column++)
            g_free(row->cells[column]);
    }
    g_array_unref(grid->rows);
    g_free(grid);
}

/* The text of `check`: every limit, the culprits of each failure, and the verdict last, where a log ends. */
#include "analyzer/check/formats.h"

static void add_row(struct grid *grid, enum style style, const struct check_row *row) {
    grid_row(grid, style);
    for (const char *const *cell = row->cells; *cell; cell++)
        grid_text(grid, *cell);
}

static void print_results(const struct verdict *verdict, const struct printer *printer) {
    static const enum style styles[OUTCOMES] = {STYLE_PLAIN, STYLE_FINDING, STYLE_WARNING};
    struct grid *grid = grid_create("lLrrrr");
    struct check_row row = check_result_row(NULL);
    grid_header(grid, row.cells);
    RESULTS_EACH (verdict, result) {
        row = check_result_row(result);
        add_row(grid, styles[result->outcome], &row);
    }
    grid_finish(grid, printer);
}

void check_print_failure(const struct result *result, const struct printer *printer) {
    printer_print(printer, STYLE_PLAIN, "  %s\n", check_figures(result));
    if (!result->culprits->len)
        return;
    struct grid *grid = grid_create(result->kind == RESULT_BASELINE ? "rrrL" : "rL");
    struct check_row row = check_culprit_row(result, NULL);
    grid_header(grid, row.cells);
    CULPRITS_EACH (result, culprit) {
        row = check_culprit_row(result, culprit);
        add_row(grid, STYLE_PLAIN, &row);
        for (unsigned i = 0; i < culprit->path_count; i++) {
            row = check_path_row(result, culprit, i);
            add_row(grid, STYLE_DIM, &row);
        }
    }
    grid_finish(grid, printer);
    if (result->more_culprits)
        printer_print(printer, STYLE_DIM, "  and %s more; --top N shows them\n", COUNT_TEXT(result->more_culprits));
    ARRAY_EACH (const struct cycle_line, result->cycle_lines, line)
        printer_print(printer, STYLE_PLAIN, "%*s%s\n", 2 + 2 * (int)line->depth, "", line->text);
}

static void print_sentences(const struct printer *printer, const char *title, const GPtrArray *sentences) {
    if (sentences->len)
        printer_heading(printer, title, NULL);
    for (unsigned i = 0; i < sentences->len; i++)
        printer_sentence(printer, STYLE_WARNING, sentences->pdata[i]);
}

void check_render_text(const struct verdict *verdict, FILE *out) {
    struct printer printer = printer_open(out);
    printer.keeps_names = !printer.terminal;
    if (verdict->results->len)
        print_results(verdict, &printer);
    RESULTS_EACH (verdict, result) {
        if (result->outcome == OUTCOME_FAILED) {
            printer_heading(&printer, check_title(result), NULL);
            check_print_failure(result, &printer);
        }
    }
    g_autoptr(GPtrArray) reasons = check_reasons(verdict);
    print_sentences(&printer, "Warnings", verdict->warnings);
    print_sentences(&printer, "Not judged", reasons);
    printer_heading(&printer, check_headline(verdict), NULL);
}

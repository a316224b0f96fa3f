/* The reports of `check`, and the wording that they share. */
#pragma once

#include "analyzer/check/verdict.h"
#include "analyzer/render/text/printer.h"

typedef void check_renderer(const struct verdict *verdict, FILE *out);

struct check_format {
    const char *name, *help;
    check_renderer *render;
};

/* The first is the text report. Ends in a row of zeros. */
extern const struct check_format check_formats[];

check_renderer check_render_text;
check_renderer check_render_markdown;
check_renderer check_render_junit;
check_renderer check_render_json;

/* A failed result's figures and culprits, as the text report shows them. */
void check_print_failure(const struct result *result, const struct printer *printer);

/* All the text below is printable and interned. */

/* "Failed: 2 of 5 limits are broken." */
const char *check_headline(const struct verdict *verdict);

/* "peak-bytes of function parse in server" */
const char *check_title(const struct result *result);

/* "limit 1,000, actual 1,100, difference +100 bytes (+10.0%)" */
const char *check_figures(const struct result *result);

/* Each distinct reason once, after the title of the first result that has it. The caller frees the list. */
GPtrArray *check_reasons(const struct verdict *verdict);

/* A row of a table. Cells that do not apply are empty. */
enum { CHECK_COLUMNS = 6 };
struct check_row {
    const char *cells[CHECK_COLUMNS + 1]; /* ends in NULL */
};

/* The last cell of a culprit and the second of a result hold names. With NULL, these give the header. */
struct check_row check_result_row(const struct result *result);
struct check_row check_culprit_row(const struct result *result, const struct culprit *culprit);

/* One of the paths that lead to a culprit, to go below its row. */
struct check_row check_path_row(const struct result *result, const struct culprit *culprit, unsigned index);

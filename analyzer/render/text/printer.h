/* Lays text out for a terminal or a log: headings, sentences and aligned tables. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_FINDING, STYLE_WARNING, STYLE_COMMAND };

struct printer {
    FILE *out;
    int width;
    bool terminal, colour;
    bool keeps_names; /* never shorten a cell to make it fit */
};

struct printer printer_open(FILE *out);

void printer_print(const struct printer *printer, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A blank line, then the title with a remark, which may be NULL. */
void printer_heading(const struct printer *printer, const char *title, const char *remark);

/* An item of a list. It is wrapped on a terminal only, so that a log can be searched for it. */
void printer_sentence(const struct printer *printer, enum style style, const char *text);

struct grid;

/* One letter for each column: 'l' or 'r' aligns it; 'L' is aligned left and is shortened to fit the line.
 * Columns in which only the header has text are left out. */
struct grid *grid_create(const char *alignments);
void grid_header(struct grid *grid, const char *const *titles);
void grid_row(struct grid *grid, enum style style);
void grid_cell(struct grid *grid, const char *format, ...) G_GNUC_PRINTF(2, 3);
void grid_text(struct grid *grid, const char *text);

/* Prints the grid and frees it. */
void grid_finish(struct grid *grid, const struct printer *printer);

/* What a later run is compared with: a few figures for each program. Code is known by name alone. */
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/check/figure.h"

#include <stdio.h>

enum compared { COMPARED_PEAK_BYTES, COMPARED_LEAK_BYTES, COMPARED_ALLOC_BYTES, COMPARED_ALLOC_COUNT, COMPARED };

const struct metric *baseline_metric(enum compared index);

/* Tables are keyed by printable, interned names. */
struct baseline_figure {
    bool known;            /* only leaks may be unknown */
    int64_t low, high;     /* over the runs */
    int64_t error;         /* of `high` */
    int64_t others;        /* no function that is left out had more */
    GHashTable *functions; /* int64_t: the most that each had in any run */
};

struct baseline_site {
    int64_t bytes;
    int64_t lines; /* of the function, that leak */
};

struct baseline_program {
    const char *name;
    int64_t runs; /* that it took part in */
    struct baseline_figure figures[COMPARED];
    GHashTable *leak_sites; /* struct baseline_site, by programs_leak_site */
    UT_hash_handle hh;
};

struct baseline {
    int64_t runs;
    struct baseline_program *programs; /* by name */
};

struct baseline *baseline_create(void);
void baseline_destroy(struct baseline *baseline);
typedef struct baseline Baseline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Baseline, baseline_destroy)

/* Or NULL. */
struct baseline_program *baseline_find_program(const struct baseline *baseline, const char *name);

/* These find an entry, or add one of zeros. */
struct baseline_program *baseline_program(struct baseline *baseline, const char *name);
int64_t *baseline_function(struct baseline_figure *figure, const char *name);
struct baseline_site *baseline_site(GHashTable *sites, const char *name);

/* A new table of struct baseline_site, from samples of leak-bytes. */
GHashTable *baseline_collect_sites(struct view *view, const GArray *samples);

/* Fails if a figure cannot be trusted. Leaks are kept when they were recorded. `partial` is as in doubts.h. */
struct baseline *baseline_of_view(struct view *view, bool partial, GError **error);

bool baseline_has_leaks(const struct baseline *baseline);

/* The file: docs/ci.md describes it. Errors start with the path. */
struct baseline *baseline_read(const char *path, GError **error);
void baseline_write(const struct baseline *baseline, FILE *out);

/* What a later run is compared with: a few figures for each program. Code is known by name alone. */
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/check/figure.h"

#include <stdio.h>

enum compared {
    COMPARED_PEAK_BYTES,
    COMPARED_LEAK_BYTES,
    COMPARED_ALLOC_BYTES,
    COMPARED_ALLOC_COUNT,
    COMPARED_PEAK_TOTAL_BYTES,
    COMPARED_PEAK_RSS_BYTES,
    COMPARED_PEAK_PSS_BYTES,
    COMPARED
};

/* Follows a program's name. */
#define BASELINE_ONE_RUN_ADVICE                                                                                        \
    "allocates on several threads, so its figures vary, and a baseline of one run fails now and then; save it with "   \
    "--runs 5"

const struct metric *baseline_metric(enum compared index);

/* Tables are keyed by printable, interned names. */
struct baseline_figure {
    bool known;            /* the heap's are, at least */
    int64_t low, high;     /* over the runs */
    int64_t error;         /* of `high` */
    int64_t bound;         /* of peak-pss-bytes; see `crude_bytes` in struct tree_peak */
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
    bool by_command;                   /* see programs_group */
    bool has_python;                   /* its sites are Python's, and not the interpreter's */
    const char *threaded;              /* one such program, in a baseline that has just been made; or NULL */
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
struct baseline *baseline_of_view(struct view *view, bool partial, bool by_command, GError **error);

/* Why the metric of these processes can be neither saved nor compared, for the caller to free; or NULL. */
char *baseline_doubt(struct view *view, const GPtrArray *processes, const struct metric *metric, bool partial);

bool baseline_has_leaks(const struct baseline *baseline);

/* The file, which docs/ci.md describes, has a baseline for each test and one for no test, whose name is NULL here.
 * Errors start with the path. With no `test`, reading takes the one called `likely_test` if there is such a one. */
struct baseline *baseline_read(const char *path, const char *test, const char *likely_test, GError **error);

/* Keeps the file's other baselines, also while other processes save theirs. */
bool baseline_save(const struct baseline *baseline, const char *path, const char *test, GError **error);

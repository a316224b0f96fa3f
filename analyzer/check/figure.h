/* A metric's value over some processes, and how sure it is. */
#pragma once

#include "analyzer/check/limits.h"
#include "analyzer/view/view.h"

struct figure {
    int64_t value;
    int64_t low, high;       /* the true value lies between these */
    const char *error_cause; /* why they differ, as a phrase; else NULL */
    GArray *samples;         /* behind the value */
};

/* A figure of zero. */
struct figure figure_create(void);

/* `processes` is a list of struct process. Their values add up, or the largest stands, as the metric says. */
struct figure figure_measure(struct view *view, const GPtrArray *processes, const struct metric *metric,
                             const struct scope *scope);
void figure_deinit(struct figure *figure);
typedef struct figure Figure;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Figure, figure_deinit)

/* Widens a figure of bytes from a heap that was sampled that coarsely; 0 for one that was not. */
void figure_allow_for_sampling(struct figure *figure, int64_t sample_bytes);

/* Makes `kept` the figure of whichever is larger, and frees `other`. */
void figure_keep_larger(struct figure *kept, struct figure *other);

static inline int64_t figure_error(const struct figure *figure) {
    return MAX(figure->value - figure->low, figure->high - figure->value);
}

/* Rounds an amount down, and stops at the end of the range. */
static inline int64_t figure_round(double amount) {
    return amount < (double)INT64_MAX ? (int64_t)amount : INT64_MAX;
}

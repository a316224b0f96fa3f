/* The functions behind a broken limit, and who called them. */
#pragma once

#include "analyzer/check/verdict.h"

/* The metric whose sites stand for this one's. */
const struct metric *culprits_metric(const struct metric *metric);

/* A new array of that metric's samples, for the process or processes behind the figure. */
GArray *culprits_samples(struct view *view, const struct metric *metric, const struct figure *figure);

/* Names the functions that grew most. `changes` has their old amounts, if any are known, and is emptied. */
void culprits_rank(struct result *result, struct changes *changes);

/* The same with no old amounts. What is lost with a cycle counts at the lines that allocated the cycle. */
void culprits_rank_samples(struct result *result, struct view *view, const GArray *samples);

/* Keeps as many of the result's culprits as the user wants, and finds their callers and cycles among the samples. */
void culprits_finish(struct result *result, struct view *view, const GArray *samples);

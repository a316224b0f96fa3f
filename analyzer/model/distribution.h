/* The histograms of threads, merged. */
#pragma once

#include "analyzer/model/view.h"

/* Of the threads that pass --thread. The caller owns the result. */
struct histogram distribution_of_view(struct view *view, enum distribution kind);

/* The colours of flame graphs. A hue says where code comes from, and is the same in every report. */
#pragma once

#include "analyzer/model/names.h"

struct origin {
    const char *name; /* for a legend; interned */
    int hue, saturation;
};

/* NULL stands for a thread, or the root. */
struct origin palette_origin(const struct location *location);

/* A few percent of lightness, to tell neighbours apart and to let frames without a name recede. */
int palette_shade(const struct location *location);

/* As 0xRRGGBB, for a light background. web/colours.js has the page's, which follow its theme. */
unsigned palette_colour(struct origin origin, int shade);

/* Red for growth and blue for shrinkage, the stronger the larger the part that changed. */
unsigned palette_change_colour(int64_t before, int64_t after);

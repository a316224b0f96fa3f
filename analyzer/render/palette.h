/* The colours of flame graphs. A hue says where code comes from, and is the same in every report. */
#pragma once

#include "analyzer/names/names.h"

struct origin {
    const char *name; /* for a legend; interned */
    int hue, saturation;
};

/* NULL stands for a thread, or the root. */
struct origin palette_origin(const struct location *location);

/* What sets a function apart within its origin. */
struct tint {
    int shade; /* percent of lightness: tells neighbours apart, and lets frames without a name recede */
    int drift; /* degrees of hue, the same for a whole class or namespace */
};

struct tint palette_tint(const struct location *location);

/* As 0xRRGGBB, for a light background. page/js/colours.js has the page's, which follow its theme. */
unsigned palette_colour(struct origin origin, struct tint tint);

/* Red for growth and blue for shrinkage, the stronger the larger the part that changed. */
unsigned palette_change_colour(int64_t before, int64_t after);

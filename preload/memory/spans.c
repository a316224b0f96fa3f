/* A treap. A node's priority is a hash of where the node lies, and nothing recurses: the caller's stack may be small.
 */
#include "preload/memory/spans.h"

enum { SPANS_PER_BATCH = 64 };

static uint64_t priority(const struct span *span) {
    uint64_t bits = (uintptr_t)span * HASH_MULTIPLIER;
    return (bits ^ bits >> 32) * HASH_MULTIPLIER;
}

static struct span **toward(struct span *node, const struct span *span) {
    return span->range.start < node->range.start ? &node->below : &node->above;
}

static void keep_spare(struct spans *spans, struct span *span) {
    span->above = spans->spare;
    spans->spare = span;
}

static bool has_spare(struct spans *spans) {
    struct span *batch = spans->spare ? NULL : arena_allocate(SPANS_PER_BATCH * sizeof(*batch));
    for (size_t i = 0; batch && i < SPANS_PER_BATCH; i++)
        keep_spare(spans, &batch[i]);
    return spans->spare;
}

struct span *spans_from(const struct spans *spans, uintptr_t address) {
    struct span *found = NULL;
    for (struct span *node = spans->root; node; node = node == found ? node->below : node->above)
        if (node->range.end > address)
            found = node;
    return found;
}

struct span *spans_add(struct spans *spans, const struct span *span) {
    if (!has_spare(spans))
        return NULL;
    struct span *added = spans->spare;
    spans->spare = added->above;
    *added = *span;
    struct span **link = &spans->root;
    while (*link && priority(*link) > priority(added))
        link = toward(*link, added);
    struct span **below = &added->below;
    struct span **above = &added->above;
    for (struct span *node = *link; node; node = *toward(node, added)) {
        struct span ***side = node->range.start < added->range.start ? &below : &above;
        **side = node;
        *side = toward(node, added);
    }
    *below = *above = NULL;
    return *link = added;
}

void spans_remove(struct spans *spans, struct span *span) {
    struct span **link = &spans->root;
    while (*link != span)
        link = toward(*link, span);
    struct span *below = span->below;
    struct span *above = span->above;
    while (below && above) {
        struct span **side = priority(below) > priority(above) ? &below : &above;
        *link = *side;
        link = toward(*side, span);
        *side = *link;
    }
    *link = below ?: above;
    keep_spare(spans, span);
}

/* Returns the upper part. */
static struct span *split(struct spans *spans, struct span *span, uintptr_t address) {
    struct span upper = *span;
    upper.range.start = address;
    struct span *added = spans_add(spans, &upper);
    if (added)
        span->range.end = address;
    return added;
}

struct span *spans_isolate(struct spans *spans, struct span *span, struct range range) {
    if (span->range.start < range.start)
        span = split(spans, span, range.start);
    return span && span->range.end > range.end && !split(spans, span, range.end) ? NULL : span;
}

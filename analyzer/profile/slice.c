#include "analyzer/profile/slice.h"

int slice_compare(const void *left, const void *right) {
    const struct slice *a = left, *b = right;
    return quantity_descending((intptr_t)b->thread, (intptr_t)a->thread) ?: quantity_descending(b->start_ns, a->start_ns) ?: quantity_descending(a->duration_ns, b->duration_ns);
}

const struct slice *slice_last_before(const struct thread *thread, int64_t time_ns) {
    const GArray *slices = thread->process->slices;
    const struct slice end = {thread, .start_ns = time_ns, .duration_ns = INT64_MAX};
    unsigned after = 0;
    for (unsigned left = slices->len; left > 0;) {
        bool is_before = slice_compare(&g_array_index(slices, struct slice, after + left / 2), &end) < 0;
        after += is_before ? left / 2 + 1 : 0;
        left = is_before ? (left - 1) / 2 : left / 2;
    }
    const struct slice *last = after ? &g_array_index(slices, struct slice, after - 1) : NULL;
    return last && last->thread == thread ? last : NULL;
}

const struct slice *slice_previous(const struct slice *slice) {
    bool is_first = slice == (const void *)slice->thread->process->slices->data || slice[-1].thread != slice->thread;
    return is_first ? NULL : slice - 1;
}

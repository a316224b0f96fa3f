#include "preload/state/levels.h"

#include "common/holdings.h"
#include "preload/state/marks.h"

enum { CLASSES = 64 };

static WIPED struct {
    int64_t heap_bytes, mapped_bytes;
    uint32_t first[CLASSES]; /* refs; class N has the levels of N bits */
} levels;

/* 0 for a level that is in no list. It is negative while a free has been taken in without its allocation. */
static unsigned class_of(int64_t bytes) {
    return bytes > 0 ? CLASSES - (unsigned)__builtin_clzll((uint64_t)bytes) : 0;
}

static void leave_class(const struct mark *mark, unsigned bits) {
    if (mark->next)
        marks_at(mark->next)->previous = mark->previous;
    if (mark->previous)
        marks_at(mark->previous)->next = mark->next;
    else
        levels.first[bits] = mark->next;
}

static void join_class(struct mark *mark, uint32_t ref, unsigned bits) {
    mark->previous = 0;
    mark->next = levels.first[bits];
    if (mark->next)
        marks_at(mark->next)->previous = ref;
    levels.first[bits] = ref;
}

void levels_update(uint32_t ref) {
    const struct ledger_record *row = ledger_at(ref);
    bool is_mapped = row->kind == RECORD_MAPPINGS;
    int64_t bytes = is_mapped ? (int64_t)((const struct mappings_row *)row)->mapped_bytes
                              : PEEK(((const struct ledger_site *)row)->live_bytes);
    uint32_t owner = row->kind == RECORD_FOREIGN_FREES ? row->stack : ref;
    struct mark *own = marks_at(ref), *mark = marks_at(owner);
    if (!own || !mark)
        return;
    int64_t old_bytes = mark->level_bytes, new_bytes = old_bytes + bytes - own->seen_bytes;
    own->seen_bytes = bytes;
    mark->level_bytes = new_bytes;
    *(is_mapped ? &levels.mapped_bytes : &levels.heap_bytes) += MAX(new_bytes, 0) - MAX(old_bytes, 0);
    if (class_of(old_bytes) == class_of(new_bytes))
        return;
    if (old_bytes > 0)
        leave_class(mark, class_of(old_bytes));
    if (new_bytes > 0)
        join_class(mark, owner, class_of(new_bytes));
}

/* Each row that it reads has over half of the least share, so there are at most 2 * TOTAL_PER_LEAST_SHARE. */
void levels_read(struct ledger_point *point) {
    point->heap_bytes = levels.heap_bytes;
    point->mapped_bytes = levels.mapped_bytes;
    int64_t total_bytes = levels.heap_bytes + levels.mapped_bytes;
    for (unsigned bits = CLASSES - 1; bits >= MAX(class_of(total_bytes / TOTAL_PER_LEAST_SHARE), 1U); bits--) {
        for (uint32_t ref = levels.first[bits]; ref; ref = marks_at(ref)->next) {
            const struct ledger_record *row = ledger_at(ref);
            struct ledger_share share = {row->stack, row->kind == RECORD_MAPPINGS, marks_at(ref)->level_bytes};
            holdings_add_share(point, share, total_bytes);
        }
    }
}

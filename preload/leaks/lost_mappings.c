#include "preload/leaks/lost_mappings.h"

#include "preload/leaks/records.h"
#include "preload/memory/mappings.h"
#include "preload/sys/map.h"

static bool is_of_reservation(const struct span *span) {
    return !span->kind.accessible || span->is_overlay;
}

static bool is_one_with(const struct span *below, const struct span *span) {
    return below && below->range.end == span->range.start &&
           (below->serial == span->serial || is_of_reservation(below) || is_of_reservation(span));
}

bool lost_mappings_init(struct lost_mappings *mappings) {
    size_t room = 1;
    for (const struct span *span = mappings_from(0); span; span = mappings_from(span->range.end))
        room++;
    *mappings = (struct lost_mappings){.groups = arena_allocate(room * sizeof(*mappings->groups))};
    for (const struct span *span = mappings_from(0), *below = NULL; span && mappings->groups;
         below = span, span = mappings_from(span->range.end)) {
        if (!is_one_with(below, span))
            mappings->groups[mappings->count++].range.start = span->range.start;
        mappings->groups[mappings->count - 1].range.end = span->range.end;
        mappings->span = (struct range){mappings->groups->range.start, span->range.end};
    }
    return mappings->groups;
}

void lost_mappings_reach_slowly(struct lost_mappings *mappings, uintptr_t pointer, uintptr_t address) {
    struct mapping_group *group = mappings->groups;
    for (uint32_t count = mappings->count; count > 1; count -= count / 2)
        group += group[count / 2].range.start <= pointer ? count / 2 : 0;
    if (pointer >= group->range.end) {
        mappings->settled = (struct range){group->range.end, group[1].range.start};
    } else if (group->is_reached || !range_contains(&group->range, address)) {
        group->is_reached = true;
        mappings->settled = group->range;
    }
}

/* Code is reached by jumps, shared memory from other processes, and the break by its end. */
static bool needs_pointer(const struct space *space, const struct span *span) {
    const struct area *area = space_area_from(space, span->range.start);
    return span->row && !span->kind.shared && area && area->range.start <= span->range.start && !area->executable &&
           area->backing == AREA_ANONYMOUS;
}

bool lost_mappings_record(const struct lost_mappings *mappings, const struct space *space) {
    struct map rows = {0};
    for (const struct mapping_group *group = mappings->groups; group < mappings->groups + mappings->count; group++) {
        for (const struct span *span = group->is_reached ? NULL : mappings_from(group->range.start);
             span && span->range.start < group->range.end; span = mappings_from(span->range.end)) {
            if (!needs_pointer(space, span))
                continue;
            const struct ledger_record *site = ledger_at(span->row);
            struct lost_mappings_row *row =
                map_get(&rows, span->row) ?: records_add(RECORD_LOST_MAPPINGS, site->thread, site->stack);
            if (!row || !map_put(&rows, span->row, row))
                return false;
            row->count++;
            row->bytes += span->range.end - span->range.start;
        }
    }
    return true;
}

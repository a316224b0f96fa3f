#include "preload/memory/mappings.h"

#include "preload/memory/journal.h"
#include "preload/state/levels.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/stacks.h"

enum { LEAST_ROOM_BYTES = 1 << 20 }; /* above the break */

extern void *libc_break __asm__("__curbrk");

static WIPED struct {
    struct spans spans;
    uint64_t serial;
    bool has_blocked_break;
} mappings;

void mappings_note_place(uintptr_t address) {
    if (address - (uintptr_t)PEEK(libc_break) < LEAST_ROOM_BYTES)
        STORE(mappings.has_blocked_break, true);
}

bool mappings_have_blocked_break(void) {
    return PEEK(mappings.has_blocked_break);
}

uint64_t mappings_serial(void) {
    return LOAD(mappings.serial);
}

const struct span *mappings_from(uintptr_t address) {
    return spans_from(&mappings.spans, address);
}

/* Counts one call at the mapper's stack, and returns the row's ref or 0. */
static uint32_t count_call(struct mapper mapper) {
    if (!mapper.thread)
        return 0;
    uint32_t stack = thread_stack(mapper.thread, mapper.caller);
    uint32_t row = tally_ref(&mapper.thread->tallies, RECORD_MAPPINGS, stack);
    if (row)
        ((struct mappings_row *)ledger_at(row))->map_count++;
    else
        ledger_lose(LOST_MAPPINGS);
    return row;
}

static void change_row(uint32_t ref, int64_t bytes) {
    struct mappings_row *row = ledger_at(ref);
    row->mapped_bytes += (uint64_t)bytes;
    row->map_bytes += (uint64_t)MAX(bytes, 0);
    STORE(ledger.header->mapped_bytes, ledger.header->mapped_bytes + bytes);
    levels_update(ref);
    journal_add(&row->head, bytes);
}

static void charge(struct span *span, uint32_t row) {
    int64_t bytes = (int64_t)(span->range.end - span->range.start);
    if (span->row)
        change_row(span->row, -bytes);
    if (row)
        change_row(row, bytes);
    span->row = row;
    span->stack = row ? ((struct mappings_row *)ledger_at(row))->head.stack : span->stack;
}

static struct span *first_in(struct range range) {
    struct span *span = range.start < range.end ? spans_from(&mappings.spans, range.start) : NULL;
    return span && span->range.start < range.end ? span : NULL;
}

static struct span *isolate(struct span *span, struct range range) {
    struct span *part = spans_isolate(&mappings.spans, span, range);
    if (!part)
        ledger_lose(LOST_MAPPINGS);
    return part ?: first_in(range); /* with no memory to split it, all of it changes */
}

static void erase(struct range range, uint64_t serial) {
    for (struct span *span; (span = first_in(range));) {
        bool is_older = span->serial <= serial;
        span = is_older ? isolate(span, range) : span;
        range.start = span->range.end;
        if (is_older) {
            charge(span, 0);
            spans_remove(&mappings.spans, span);
        }
    }
}

void mappings_add(struct mapper mapper, struct range range, struct mapping_kind kind) {
    uint32_t row = kind.anonymous && kind.accessible ? count_call(mapper) : 0;
    uint32_t stack = mapper.thread && !row && kind.accessible ? thread_stack(mapper.thread, mapper.caller) : 0;
    SLOW_PATH_SCOPE();
    bool is_overlay = first_in(range);
    erase(range, UINT64_MAX);
    STORE(mappings.serial, mappings.serial + 1);
    struct span *span = spans_add(
        &mappings.spans,
        &(struct span){
            .range = range, .kind = kind, .is_overlay = is_overlay, .stack = stack, .serial = mappings.serial});
    if (span)
        charge(span, row);
    else
        ledger_lose(LOST_MAPPINGS);
}

void mappings_remove(struct range range, uint64_t serial) {
    if (!serial)
        return;
    SLOW_PATH_SCOPE();
    erase(range, serial);
}

void mappings_protect(struct mapper mapper, struct range range, bool accessible) {
    if (!mappings_serial())
        return;
    SLOW_PATH_SCOPE();
    uint32_t row = 0;
    for (struct span *span; (span = first_in(range)); range.start = span->range.end) {
        if (!span->kind.anonymous || span->kind.accessible == accessible)
            continue;
        span = isolate(span, range);
        span->kind.accessible = accessible;
        row = accessible && !row ? count_call(mapper) : row;
        charge(span, row);
    }
}

bool mappings_kind_at(uintptr_t address, struct mapping_kind *kind) {
    if (!mappings_serial())
        return false;
    SLOW_PATH_SCOPE();
    const struct span *span = first_in((struct range){address, address + 1});
    if (span)
        *kind = span->kind;
    return span;
}

#include "preload/time/history.h"

#include "common/sys.h"
#include "preload/state/changes.h"
#include "preload/state/marks.h"
#include "preload/state/state.h"
#include "preload/sys/clock.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/stacks.h"

#include <string.h>

enum {
    PERIODS = 56,
    ROWS = 64,
    SPILL_BITS = 11,
    TRACED_ROWS = 512,
    SHORTEST_NS = 20000000,
    TIME_PER_COST = 700,
    TRACED_TIME_PER_COST = 50,
    WORK_PER_STEP = 6144, /* in rows that have not gained */
    WORK_PER_GAIN = 4,
    MOST_COST_OF_WORK_NS = 10,
    STEP_INTERVAL_NS = 1000000,
    FLOOR_PER_SPILL = 64, /* a smaller gain in bytes is not worth the look at its stack */
    BYTES_PER_CALL = 64,  /* so that a site of many small blocks is kept too */
};

WIPED struct history_times history_times;

static WIPED struct {
    struct ledger_period *periods[PERIODS]; /* by time */
    unsigned count;
    uint64_t start_ns;                              /* of the open period */
    struct ledger_row_gain spills[1 << SPILL_BITS]; /* by site, during a survey */
    uint16_t spill_places[1 << SPILL_BITS >> 1];
    unsigned spill_count;
} history;

/* Of the period that was closed last. */
static WIPED struct survey {
    struct ledger_period *period; /* NULL once it is done */
    uint32_t next_row;
    uint64_t floors[2], cost_ns;
} survey;

void history_init(void) {
    history.start_ns = history_times.spread_ns = ledger.header->start_ns;
    history_times.due_ns = history.start_ns + 2 * (uint64_t)SHORTEST_NS;
}

static struct ledger_gain total_of(const struct ledger_record *row) {
    const struct ledger_site *site = (const void *)row;
    const struct waits_row *waits = (const void *)row;
    const struct cpu_row *cpu = (const void *)row;
    switch (row->kind) {
    case RECORD_SITE:
        return (struct ledger_gain){PEEK(site->alloc_bytes), PEEK(site->alloc_count)};
    case RECORD_WAITS:
        return (struct ledger_gain){PEEK(waits->wait_ns), PEEK(waits->count)};
    case RECORD_BLAME:
        return (struct ledger_gain){PEEK(((const struct blame_row *)row)->blame_ns), 0};
    case RECORD_CPU:
        return (struct ledger_gain){PEEK(cpu->cpu_ns), PEEK(cpu->samples)};
    default:
        return (struct ledger_gain){0};
    }
}

static void add_gain(struct ledger_gain *sum, struct ledger_gain gain) {
    sum->amount += gain.amount;
    sum->count += gain.count;
}

static uint64_t weight_of(struct ledger_gain gain) {
    return gain.amount + gain.count * BYTES_PER_CALL;
}

/* The wrapped call, its caller, and the lock. */
static uint64_t site_of(uint32_t ref) {
    const struct ledger_record *row = ledger_at(ref);
    const struct ledger_stack *stack = stacks_at(row->stack);
    uint64_t lock = row->kind == RECORD_WAITS   ? ((const struct waits_row *)row)->lock
                    : row->kind == RECORD_BLAME ? ((const struct blame_row *)row)->lock
                                                : 0;
    return ((lock << 8 | row->kind) * HASH_MULTIPLIER +
            ((uint64_t)stack->frame << 32 | stacks_at(stack->parent)->frame)) *
           HASH_MULTIPLIER;
}

/* Bytes and times, and rows and sites, have each their part of the list. Returns the entry that has no place in it. */
static struct ledger_row_gain keep(struct ledger_period *period, struct ledger_row_gain entry) {
    static const unsigned sixty_fourths[] = {0, 14, 40, 48, 64};
    unsigned part = (entry.is_site ? 2 : 0) + (ledger_flow_of(ledger_at(entry.row)) != FLOW_HEAP);
    unsigned count = ledger_period_rows(&period->head);
    uint64_t site = entry.is_site ? site_of(entry.row) : 0;
    struct ledger_row_gain *least = period->rows + count * sixty_fourths[part] / 64;
    for (struct ledger_row_gain *other = least; other < period->rows + count * sixty_fourths[part + 1] / 64; other++) {
        if (other->row == entry.row || (other->row && entry.is_site && site_of(other->row) == site)) {
            add_gain(&other->gain, entry.gain);
            return (struct ledger_row_gain){0};
        }
        least = weight_of(other->gain) < weight_of(least->gain) ? other : least;
        if (!other->row)
            break;
    }
    struct ledger_row_gain left_out = weight_of(entry.gain) > weight_of(least->gain) ? *least : entry;
    if (left_out.row != entry.row)
        *least = entry;
    return left_out;
}

static void keep_or_add_to_site(struct ledger_period *period, struct ledger_row_gain entry) {
    struct ledger_row_gain left_out = keep(period, entry);
    if (left_out.row && !left_out.is_site)
        keep(period, (struct ledger_row_gain){left_out.row, true, left_out.gain});
}

/* A site may be large by many small rows, so those are added up before they compete. */
static void spill(struct ledger_row_gain entry) {
    uint64_t site = site_of(entry.row);
    size_t at = site >> (64 - SPILL_BITS);
    while (history.spills[at].row && site_of(history.spills[at].row) != site)
        at = (at + 1) % COUNT_OF(history.spills);
    if (!history.spills[at].row) {
        if (history.spill_count == COUNT_OF(history.spill_places))
            return;
        history.spill_places[history.spill_count++] = (uint16_t)at;
        history.spills[at] = (struct ledger_row_gain){entry.row, .is_site = true};
    }
    add_gain(&history.spills[at].gain, entry.gain);
}

static void keep_last_spill(void) {
    struct ledger_row_gain *entry = &history.spills[history.spill_places[--history.spill_count]];
    keep(survey.period, *entry);
    entry->row = 0;
}

static struct ledger_period *merge_shortest(void) {
    struct ledger_period **periods = history.periods;
    unsigned first = 0;
    for (unsigned i = 1; i + 1 < history.count; i++)
        if (periods[i + 1]->end_ns - periods[i]->start_ns < periods[first + 1]->end_ns - periods[first]->start_ns)
            first = i;
    struct ledger_period *kept = periods[first], *spare = periods[first + 1];
    survey.period = survey.period == spare ? kept : survey.period;
    kept->end_ns = spare->end_ns;
    STORE(spare->end_ns, 0);
    for (unsigned flow = 0; flow < FLOWS; flow++)
        add_gain(&kept->totals[flow], spare->totals[flow]);
    for (unsigned i = 0; i < ledger_period_rows(&spare->head); i++)
        if (spare->rows[i].row)
            keep_or_add_to_site(kept, spare->rows[i]);
    memset(spare->totals, 0, (size_t)spare->head.cells * LEDGER_CELL_BYTES - offsetof(struct ledger_period, totals));
    history.count--;
    for (unsigned i = first + 1; i < history.count; i++)
        periods[i] = periods[i + 1];
    return spare;
}

/* Gives the period what the row has gained. False if that is nothing. */
static bool survey_row(uint32_t ref) {
    const struct ledger_record *row = ledger_at(ref);
    struct ledger_gain total = total_of(row);
    struct mark *mark = marks_at(ref);
    if (!mark)
        return false;
    struct ledger_gain had = mark->in_history;
    bool was_surveyed = mark->is_surveyed;
    mark->is_surveyed = false;
    /* Just after history_spread, the periods have more of a row than the row itself. */
    if (was_surveyed || total.amount < had.amount || weight_of(total) <= weight_of(had))
        return false;
    struct ledger_gain gain = {total.amount - had.amount, total.count - had.count};
    enum flow flow = ledger_flow_of(row);
    mark->in_history = total;
    add_gain(&survey.period->totals[flow], gain);
    uint64_t *floor = &survey.floors[flow == FLOW_HEAP];
    struct ledger_row_gain left_out = {ref, false, gain};
    if (weight_of(gain) > *floor)
        left_out = keep(survey.period, left_out);
    /* One stall of all threads raises the floor of times far above the usual waits, which may still be most of it. */
    if (left_out.row && (flow != FLOW_HEAP || weight_of(left_out.gain) >= *floor / FLOOR_PER_SPILL)) {
        *floor = MAX(*floor, weight_of(left_out.gain));
        spill(left_out);
    }
    return true;
}

static void take_step(void) {
    uint64_t since_ns = clock_now_ns(), work = 0;
    while (work < WORK_PER_STEP && survey.next_row != UINT32_MAX) {
        uint32_t ref = changes_next_watched(survey.next_row);
        survey.next_row = ref ? ref + 1 : UINT32_MAX;
        if (ref && ((const struct ledger_record *)ledger_at(ref))->kind == RECORD_SITE)
            changes_unwatch(ref);
        work += ref && survey_row(ref) ? WORK_PER_GAIN : 1;
    }
    for (; work < WORK_PER_STEP && history.spill_count; work += WORK_PER_GAIN)
        keep_last_spill();
    /* Time lost to preemption is no cost of ours, and must not leave a long gap. */
    survey.cost_ns += MIN(clock_now_ns() - since_ns, work * MOST_COST_OF_WORK_NS);
    survey.period = work < WORK_PER_STEP ? NULL : survey.period;
    STORE(history_times.spread_ns, survey.period ? UINT64_MAX : history.start_ns);
}

static bool are_all_threads_waiting(void) {
    for (uint32_t ref = ledger.header->last_thread; ref;
         ref = ((const struct ledger_thread *)ledger_at(ref))->previous) {
        const struct ledger_thread *entry = ledger_at(ref);
        if (entry != local.entry && !PEEK(entry->end_ns) && PEEK(entry->wait.kind) == WAIT_NONE)
            return false;
    }
    return true;
}

/* With `is_empty`, what the rows have gained belongs to another period. */
static void add_period(uint64_t end_ns, bool is_empty) {
    size_t rows = ledger.header->settings.events & EVENT_TRACE ? TRACED_ROWS : ROWS;
    size_t size = sizeof(struct ledger_period) + rows * sizeof(struct ledger_row_gain);
    uint32_t ref = history.count < PERIODS ? ledger_add((struct ledger_record){.kind = RECORD_PERIOD}, size) : 0;
    struct ledger_period *period = ref ? ledger_at(ref) : history.count > 1 ? merge_shortest() : NULL;
    if (!period)
        return;
    period->start_ns = history.start_ns;
    STORE(period->end_ns, history.start_ns = end_ns);
    history.periods[history.count++] = period;
    if (is_empty)
        return;
    changes_take_in();
    survey = (struct survey){.period = period};
}

static uint64_t length_ns(uint64_t now_ns) {
    return MAX((now_ns - ledger.header->start_ns) / PERIODS, (uint64_t)SHORTEST_NS);
}

static void close_period(uint64_t idle_since_ns, uint64_t now_ns) {
    /* No thread has passed since the period was due, so what it gained came before this one's long sleep. */
    bool has_lull = idle_since_ns > history.start_ns && idle_since_ns + length_ns(now_ns) < now_ns &&
                    history_times.due_ns + length_ns(now_ns) < now_ns && are_all_threads_waiting();
    if (has_lull)
        add_period(idle_since_ns, false);
    add_period(now_ns, has_lull);
}

void history_close_slowly(uint64_t idle_since_ns) {
    SLOW_PATH_SCOPE();
    uint64_t now_ns = clock_now_ns();
    if (now_ns < history_times.due_ns)
        return;
    if (!survey.period && !ledger.header->written)
        close_period(idle_since_ns, now_ns);
    if (survey.period)
        take_step();
    uint64_t price_ns =
        survey.cost_ns * (ledger.header->settings.events & EVENT_TRACE ? TRACED_TIME_PER_COST : TIME_PER_COST);
    STORE(history_times.due_ns,
          survey.period ? clock_now_ns() + STEP_INTERVAL_NS : now_ns + MAX(length_ns(now_ns), price_ns));
}

void history_note_activity(void) {
    history_note_time(0, clock_read_ns(CLOCK_MONOTONIC_COARSE));
}

void history_spread_slowly(const struct ledger_record *row, uint64_t amount, uint64_t since_ns, uint64_t until_ns) {
    SLOW_PATH_SCOPE();
    uint32_t ref = ledger_ref_of(row);
    struct mark *mark = marks_at(ref);
    /* Else the survey would give its period the rest of this time too. */
    if (mark && survey.period && ref >= survey.next_row) {
        survey_row(ref);
        mark->is_surveyed = true;
    }
    for (unsigned i = history.count; mark && i-- > 0 && history.periods[i]->end_ns > since_ns;) {
        struct ledger_period *period = history.periods[i];
        uint64_t from_ns = MAX(period->start_ns, since_ns), to_ns = MIN(period->end_ns, until_ns);
        if (from_ns >= to_ns)
            continue;
        struct ledger_gain part = {(uint64_t)((unsigned __int128)amount * (to_ns - from_ns) / (until_ns - since_ns)),
                                   0};
        add_gain(&mark->in_history, part);
        add_gain(&period->totals[ledger_flow_of(row)], part);
        keep_or_add_to_site(period, (struct ledger_row_gain){ref, false, part});
    }
}

static void finish_survey(void) {
    while (survey.period)
        take_step();
}

/* It reads every site, for the changes that the list may have missed. */
void history_note_end(void) {
    finish_survey();
    if (!history.count || ledger.header->end_ns <= history.start_ns)
        return;
    LEDGER_EACH (ledger_view(), RECORD_SITE, const struct ledger_site, site)
        changes_watch(ledger_ref_of(site));
    add_period(ledger.header->end_ns, false);
    finish_survey();
}

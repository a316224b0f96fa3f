#include "preload/unwind/walk.h"

#include "preload/unwind/code.h"
#include "preload/unwind/stacks.h"

enum { MAX_GUESSED_FRAME_BYTES = 1 << 20, MAX_FRAMES_TO_MEET = 4096, PAGE_SHIFT = 12 };

/* A frame, and how its caller was found. */
struct walk_step {
    uintptr_t pc, sp, fp;
    struct check return_address, saved_fp, cfa; /* a slot is 0 where none was loaded */
    uint32_t frame;
    bool uses_fp, keeps_fp;
    bool repeatable; /* the same registers and words would give the same caller, and the words stay mapped */
};

struct cursor {
    struct registers registers;
    bool returning;
    const struct range *own_stack;
    uintptr_t readable_page;
};

bool walk_init(struct walker *walker, uint32_t depth) {
    enum { CHECK_BYTES = CHECKS_PER_FRAME * (sizeof(struct check) + sizeof(bool)) };
    if (walker->steps)
        return true;
    struct walk_step *steps = arena_allocate(depth * (sizeof(*steps) + sizeof(*walker->frames) + CHECK_BYTES));
    if (!steps)
        return false;
    walker->depth = depth;
    walker->frames = (struct walk_frame *)(steps + depth);
    walker->checks = (struct check *)(walker->frames + depth);
    walker->is_pointer = (bool *)(walker->checks + (size_t)depth * CHECKS_PER_FRAME);
    STORE(walker->steps, steps);
    return true;
}

/* On a fiber's or a handler's stack the bounds are unknown, so each page is tried first. */
static OUT_OF_LINE bool is_readable_elsewhere(struct cursor *cursor, uintptr_t slot) {
    if (slot >> PAGE_SHIFT != cursor->readable_page && !arena_is_readable(slot))
        return false;
    cursor->readable_page = slot >> PAGE_SHIFT;
    return true;
}

INLINE bool load(struct cursor *cursor, const struct walk_step *step, uintptr_t slot, struct check *check) {
    if (UNLIKELY(slot % sizeof(uintptr_t)) || (UNLIKELY(!range_contains(cursor->own_stack, slot)) &&
                                               (step->repeatable || !is_readable_elsewhere(cursor, slot))))
        return false;
    *check = (struct check){slot, *(const uintptr_t *)slot};
    return true;
}

static OUT_OF_LINE bool step_over_signal(struct cursor *cursor) {
    const ucontext_t *context = (const void *)(cursor->registers.sp + CPU_SIGNAL_CONTEXT_OFFSET);
    if (!is_readable_elsewhere(cursor, (uintptr_t)context) || !is_readable_elsewhere(cursor, (uintptr_t)context + 512))
        return false;
    cursor->registers = cpu_registers_of(context);
    cursor->returning = false;
    return true;
}

/* A guess finds the caller's frame record, but not where the caller's frame ends. The caller's own rule tells. */
static OUT_OF_LINE void correct_guessed_sp(struct registers *registers, struct walk_step *step) {
    const struct code *caller = code_at(registers->pc - 1);
    if (!caller || caller->rule.flags != RULE_FP_SAVED || caller->rule.ra_offset != caller->rule.fp_offset + 8)
        return;
    uintptr_t sp = registers->fp - (uintptr_t)((intptr_t)caller->rule.fp_offset + caller->rule.cfa_offset);
    if (sp != registers->sp && sp - registers->sp < MAX_GUESSED_FRAME_BYTES) {
        registers->sp = sp;
        step->repeatable = false;
    }
}

INLINE bool step_by_rule(struct cursor *cursor, const struct rule *rule, struct walk_step *step) {
    struct registers *registers = &cursor->registers;
    unsigned flags = rule->flags;
    step->uses_fp = flags & (RULE_FROM_FP | RULE_FP_AT_FP);
    step->keeps_fp = !(flags & (RULE_FP_SAVED | RULE_FP_LOST));
    uintptr_t cfa = (flags & RULE_FROM_FP ? registers->fp : registers->sp) + (uintptr_t)(intptr_t)rule->cfa_offset;
    if (UNLIKELY(flags & RULE_INDIRECT)) {
        if (!load(cursor, step, cfa, &step->cfa))
            return false;
        cfa = step->cfa.value + (uintptr_t)(intptr_t)rule->cfa_adjust;
    }
    if (UNLIKELY(rule->kind == RULE_GUESS) && registers->fp - registers->sp > MAX_GUESSED_FRAME_BYTES)
        return false;
    if (UNLIKELY(flags & RULE_IN_LINK)) {
        step->repeatable = false;
        step->return_address.value = cursor->returning ? 0 : registers->link;
    } else if ((step->repeatable && cfa <= registers->sp) ||
               !load(cursor, step, cfa + (uintptr_t)(intptr_t)rule->ra_offset, &step->return_address)) {
        return false;
    }
    if (flags & RULE_FP_SAVED) {
        uintptr_t base = UNLIKELY(flags & RULE_FP_AT_FP) ? registers->fp : cfa;
        if (!load(cursor, step, base + (uintptr_t)(intptr_t)rule->fp_offset, &step->saved_fp))
            return false;
        registers->fp = step->saved_fp.value;
    } else if (UNLIKELY(flags & RULE_FP_LOST)) {
        registers->fp = 0;
    }
    registers->pc = cpu_strip_return_address(step->return_address.value);
    registers->sp = cfa;
    cursor->returning = true;
    if (CPU_FRAME_RECORD_FLOATS && UNLIKELY(rule->kind == RULE_GUESS) && registers->pc > 1)
        correct_guessed_sp(registers, step);
    /* A guess that leads into the stack itself has followed junk. */
    return registers->pc > 1 && (LIKELY(rule->kind != RULE_GUESS) || !range_contains(cursor->own_stack, registers->pc));
}

/* Fills in the step for the cursor's frame, and moves on to the caller. False if there is none. */
INLINE bool take_step(struct cursor *cursor, struct walk_step *step) {
    const struct registers *registers = &cursor->registers;
    const struct code *code = code_at(registers->pc - cursor->returning);
    step->pc = registers->pc;
    step->sp = registers->sp;
    step->fp = registers->fp;
    step->return_address.slot = step->saved_fp.slot = step->cfa.slot = 0;
    step->uses_fp = step->keeps_fp = false;
    step->repeatable = cursor->returning && range_contains(cursor->own_stack, registers->sp);
    step->frame = LIKELY(code) ? code->frame : CODE_HIDDEN;
    if (UNLIKELY(!code) || UNLIKELY(code->rule.kind == RULE_END))
        return false;
    if (UNLIKELY(code->rule.kind == RULE_SIGNAL)) {
        step->repeatable = false;
        return step_over_signal(cursor);
    }
    return step_by_rule(cursor, &code->rule, step);
}

bool walk_meets_frame(const struct caller *caller, const struct range *own_stack, uintptr_t sp) {
    struct cursor cursor = {{caller->return_address, caller->sp, *caller->fp_slot, 0}, true, own_stack, UINTPTR_MAX};
    struct walk_step step;
    for (unsigned count = 0; count < MAX_FRAMES_TO_MEET; count++) {
        const struct code *code = code_at(cursor.registers.pc - cursor.returning);
        /* A guess could step over the library's frame. */
        if (!code || code->frame == CODE_HIDDEN || code->rule.kind == RULE_GUESS || !take_step(&cursor, &step))
            break;
        if (cursor.returning && step.sp <= sp && sp < cursor.registers.sp)
            return true;
    }
    return false;
}

INLINE uintptr_t change_in(const struct check *check) {
    return *(const uintptr_t *)check->slot ^ check->value;
}

/* How many of the checks lie outside the innermost one that fails, plus one; 0 if none fails. */
INLINE uint32_t first_failure(const struct check *checks, uint32_t count) {
    const struct check *check = checks + count;
    for (; check >= checks + 4; check -= 4)
        if (change_in(check - 1) | change_in(check - 2) | change_in(check - 3) | change_in(check - 4))
            break;
    while (check > checks && !change_in(check - 1))
        check--;
    return (uint32_t)(check - checks);
}

/* Whether the cursor is at a frame of the last walk, with nothing changed outside it.
 * `*known` counts the frames that may still match, and then ends with the matching one. */
INLINE bool joins_last_walk(const struct walker *walker, const struct cursor *cursor, uint32_t *known) {
    const struct registers *registers = &cursor->registers;
    while (*known > 0 && walker->frames[*known - 1].sp < registers->sp && range_contains(&walker->stack, registers->sp))
        --*known;
    if (*known == 0)
        return false;
    const struct walk_frame *frame = &walker->frames[*known - 1];
    if (frame->sp != registers->sp || frame->pc != registers->pc || !cursor->returning ||
        (frame->needs_fp && frame->fp != registers->fp))
        return false;
    uint32_t failure = first_failure(walker->checks, frame->check_count);
    while (failure && *known > 0 && walker->frames[*known - 1].check_count >= failure)
        --*known;
    return !failure;
}

INLINE void add_check(struct walker *walker, uint32_t *count, struct check check, bool is_pointer) {
    walker->is_pointer[*count] = is_pointer;
    walker->checks[(*count)++] = check;
}

INLINE void remember(struct walker *walker, const struct walk_step *step, uint32_t stack) {
    struct walk_frame *frame = &walker->frames[walker->frame_count];
    bool caller_needs_fp = walker->frame_count > 0 && frame[-1].needs_fp;
    uint32_t count = walker->frame_count > 0 ? frame[-1].check_count : 0;
    /* Under alloca, old return addresses survive, so the pointers that led to them are checked too. */
    if (step->saved_fp.slot && caller_needs_fp)
        add_check(walker, &count, step->saved_fp, true);
    if (step->return_address.slot)
        add_check(walker, &count, step->return_address, false);
    if (UNLIKELY(step->cfa.slot))
        add_check(walker, &count, step->cfa, true);
    *frame = (struct walk_frame){step->pc, step->sp, step->fp,
                                 stack,    count,    step->uses_fp || (step->keeps_fp && caller_needs_fp)};
    walker->frame_count++;
}

/* For a walk that has found no more callers. The loader's first frame, and Go's, have no rule that says so. */
static OUT_OF_LINE uint32_t root_of(const struct walker *walker, const struct walk_step *last, bool returning) {
    enum { FIRST_FRAME_BYTES = 256 };
    const struct code *code = code_at(last->pc - returning);
    bool is_first = (code && code->rule.kind == RULE_END) ||
                    walker->stack.end + FIRST_FRAME_BYTES - last->sp < 2UL * FIRST_FRAME_BYTES ||
                    (code && code->rule.kind == RULE_TABLE && last->return_address.slot && !last->return_address.value);
    return is_first ? MARKER_UNKNOWN : MARKER_NO_CALLERS;
}

uint32_t walk_from(struct walker *walker, struct registers registers, bool returning) {
    struct cursor cursor = {registers, returning, &walker->stack, UINTPTR_MAX};
    uint32_t known = walker->cut ? 0 : walker->frame_count;
    uint32_t count = 0;
    bool joined = false;
    bool more = registers.pc > 1;
    while (more && count < walker->depth) {
        joined = joins_last_walk(walker, &cursor, &known);
        if (joined && count + known <= walker->depth)
            break;
        if (joined)
            known = 0;
        joined = false;
        more = take_step(&cursor, &walker->steps[count++]);
    }
    walker->frame_count = joined ? known : 0;
    walker->cut = more && !joined;
    walker->whole = true;
    walker->length = walker->frame_count + count;
    if (!joined)
        walker->root = more    ? MARKER_CUT
                       : count ? root_of(walker, &walker->steps[count - 1], returning || count > 1)
                               : MARKER_UNKNOWN;
    uint32_t stack = joined ? walker->frames[known - 1].stack : walker->root;
    while (count-- > 0) {
        const struct walk_step *step = &walker->steps[count];
        if (step->frame != CODE_HIDDEN)
            stack = stacks_child(stack, step->frame);
        walker->whole &= step->repeatable;
        if (walker->whole)
            remember(walker, step, stack);
    }
    return stack;
}

/* These two count the last walk's frames from the outermost. Those that it did not remember are still among its steps.
 */
INLINE uintptr_t sp_at(const struct walker *walker, uint32_t at) {
    return at < walker->frame_count ? walker->frames[at].sp : walker->steps[walker->length - 1 - at].sp;
}

INLINE uint32_t frame_at(const struct walker *walker, uint32_t at) {
    if (at >= walker->frame_count)
        return walker->steps[walker->length - 1 - at].frame;
    uint32_t stack = walker->frames[at].stack;
    return stack == (at ? walker->frames[at - 1].stack : walker->root) ? CODE_HIDDEN : stacks_at(stack)->frame;
}

INLINE uint32_t add_link(struct walk_merged *last, uint32_t at, uint32_t parent, uint32_t frame) {
    struct walk_link *link = &last->links[at];
    if (at >= last->count || link->frame != frame) {
        *link = (struct walk_link){frame, stacks_child(parent, frame)};
        last->count = at + 1;
    }
    return link->stack;
}

uint32_t walk_with(const struct walker *walker, struct walk_merged *last, const struct walk_insert *inserts,
                   uint32_t insert_count, bool is_cut) {
    const struct walk_insert *end = inserts + insert_count;
    uint32_t stack = is_cut ? MARKER_CUT : walker->root;
    if (stack != last->root)
        *last = (struct walk_merged){stack, 0, last->links};
    uint32_t at = 0;
    /* What lies outside the outermost frame that is known would look like its caller. */
    while (is_cut && at + 1 < walker->length && inserts < end && sp_at(walker, at + 1) > inserts->anchor)
        at++;
    for (uint32_t count = 0; at < walker->length; at++) {
        uint32_t frame = frame_at(walker, at);
        if (frame != CODE_HIDDEN)
            stack = add_link(last, count++, stack, frame);
        for (uintptr_t sp = sp_at(walker, at); inserts < end && inserts->anchor >= sp; inserts++)
            stack = add_link(last, count++, stack, inserts->frame);
    }
    return stack;
}

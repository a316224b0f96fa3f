#include "preload/unwind/unwinder.h"

#include "preload/unwind/code.h"
#include "preload/unwind/stacks.h"

#include <string.h>

enum { ENTRY_WORDS = sizeof(struct recalled) / sizeof(uint64_t), MAX_KEPT_CHECKS = 4096, LEAST_SAVED_LOADS = 8 };

enum { BORROWED_WALKS = 64, SPARE_WALKERS = 16, FIRST_WORD = 1 /* so that 0 can end a bucket */ };

static WIPED struct spare {
    _Alignas(64) struct walker walker;
    bool taken;
} spares[SPARE_WALKERS];

void unwinder_init(struct unwinder *unwinder, uint32_t depth) {
    unwinder->walker.depth = depth;
    unwinder->cache_used = FIRST_WORD;
}

static void empty_cache(struct unwinder *unwinder) {
    if (unwinder->cache_used > FIRST_WORD)
        memset(unwinder->buckets, 0, sizeof(unwinder->buckets));
    unwinder->cache_used = FIRST_WORD;
}

void unwinder_forget(struct unwinder *unwinder) {
    empty_cache(unwinder);
    walk_forget(&unwinder->walker);
}

static uintptr_t offset_of(const struct caller *caller, uintptr_t slot) {
    return ((slot - caller->sp) / sizeof(uintptr_t) + RECALL_BIAS_WORDS) & (UINTPTR_MAX / sizeof(uintptr_t));
}

static bool add_check(struct recalled *entry, const struct caller *caller, uintptr_t slot, uintptr_t value) {
    uintptr_t offset = offset_of(caller, slot);
    entry->checks[entry->check_count++] = value << 16 | offset;
    return offset <= UINT16_MAX && cpu_address_bits(value) >> 48 == 0;
}

/* Return addresses come first. A saved frame pointer of one stack may be any number in another, and would make a
 * poor key. */
static bool copy_checks(struct recalled *entry, const struct walker *walker, const struct caller *caller) {
    const struct walk_frame *innermost = &walker->frames[walker->frame_count - 1];
    bool fits = true;
    for (int pointers = 0; pointers <= 1; pointers++)
        for (uint32_t i = innermost->check_count; i-- > 0;)
            if (walker->is_pointer[i] == pointers)
                fits &= add_check(entry, caller, walker->checks[i].slot, walker->checks[i].value);
    if (innermost->needs_fp)
        fits &= add_check(entry, caller, (uintptr_t)caller->fp_slot, *caller->fp_slot);
    entry->checks[entry->check_count] = entry->checks[0] ^ (1U << 16);
    return fits && entry->check_count > 0;
}

/* Follows the way to the new entry once more, and drops its leading checks as the way passes them. */
static void drop_passed_checks(struct unwinder *unwinder, struct recalled *entry, const struct caller *caller) {
    const uintptr_t *base = (const uintptr_t *)caller->sp - RECALL_BIAS_WORDS;
    uintptr_t key = caller->return_address;
    uintptr_t subkey = caller->sp;
    unsigned passed = 0;
    for (const struct recalled *on_way; (on_way = unwinder_candidate(unwinder, caller->label, key, subkey));) {
        const uint64_t *check = on_way->checks;
        for (;; check++) {
            key = base[(uint16_t)*check];
            passed += passed < entry->check_count && key >> 48 == 0 &&
                      entry->checks[passed] == (key << 16 | (uint16_t)*check);
            if (key != *check >> 16)
                break;
        }
        subkey = (uintptr_t)check;
    }
    entry->check_count -= passed;
    memmove(entry->checks, entry->checks + passed, (entry->check_count + 1U) * sizeof(*entry->checks));
}

static bool ends_pair(const struct check *checks, uint32_t at) {
    return at > 0 && checks[at - 1].slot + sizeof(uintptr_t) == checks[at].slot;
}

static void copy_pairs(struct recalled_pairs *pairs, const struct walker *walker, const struct caller *caller) {
    const struct walk_frame *innermost = &walker->frames[walker->frame_count - 1];
    uint64_t *single = (uint64_t *)(pairs->groups + pairs->group_count);
    for (uint32_t at = innermost->check_count, count = 0; at-- > 0;) {
        if (!ends_pair(walker->checks, at)) {
            *single++ = walker->checks[at].value << 16 | offset_of(caller, walker->checks[at].slot);
            continue;
        }
        const struct check *low = &walker->checks[--at];
        struct pair_group *group = &pairs->groups[count / RECALL_GROUP_PAIRS];
        for (uint32_t i = count++ % RECALL_GROUP_PAIRS; i < RECALL_GROUP_PAIRS; i++) { /* copies fill the last group */
            group->offsets[i] = (uint16_t)offset_of(caller, low->slot);
            group->values[i] = (word_pair){low[0].value, low[1].value};
        }
    }
    if (innermost->needs_fp)
        *single = *caller->fp_slot << 16 | offset_of(caller, (uintptr_t)caller->fp_slot);
}

/* For the cache's last entry, if that saves enough loads and there is room. */
static void add_pairs(struct unwinder *unwinder, struct recalled *entry, const struct caller *caller) {
    const struct walker *walker = &unwinder->walker;
    const struct walk_frame *innermost = &walker->frames[walker->frame_count - 1];
    uint32_t pair_count = 0;
    for (uint32_t at = innermost->check_count; at-- > 0;)
        if (ends_pair(walker->checks, at)) {
            pair_count++;
            at--;
        }
    struct recalled_pairs head = {(pair_count + RECALL_GROUP_PAIRS - 1) / RECALL_GROUP_PAIRS,
                                  innermost->check_count - 2 * pair_count + innermost->needs_fp};
    size_t words = (sizeof(head) + head.group_count * sizeof(struct pair_group)) / sizeof(uint64_t) + head.single_count;
    if (pair_count + head.single_count + LEAST_SAVED_LOADS > entry->check_count ||
        unwinder->cache_used + words > RECALL_CACHE_WORDS)
        return;
    copy_pairs(memcpy(&unwinder->cache[unwinder->cache_used], &head, sizeof(head)), walker, caller);
    unwinder->cache_used += (uint32_t)words;
    entry->has_pairs = true;
}

/* Copying the checks costs more than a walk, so a stack is kept only when it comes back soon. */
static bool is_worth_keeping(struct unwinder *unwinder, uint32_t stack) {
    enum { COUNT_MASK = 3, MISSES_NEEDED = 2 };
    uint16_t *slot = &unwinder->misses[stack % RECALL_MISS_SLOTS];
    unsigned tag = stack / RECALL_MISS_SLOTS * (COUNT_MASK + 1);
    unsigned count = (*slot & ~(unsigned)COUNT_MASK) == tag ? *slot & COUNT_MASK : 0;
    *slot = (uint16_t)(count < MISSES_NEEDED ? tag + count + 1 : 0);
    return count == MISSES_NEEDED;
}

static struct recalled *keep(struct unwinder *unwinder, const struct caller *caller, const struct recalled *head) {
    const struct walker *walker = &unwinder->walker;
    uint32_t most_checks = walker->frames[walker->frame_count - 1].check_count + 2;
    if (most_checks > MAX_KEPT_CHECKS)
        return NULL;
    if (unwinder->cache_used + ENTRY_WORDS + most_checks > RECALL_CACHE_WORDS) {
        empty_cache(unwinder);
        return NULL;
    }
    struct recalled *entry = (struct recalled *)&unwinder->cache[unwinder->cache_used];
    uint16_t *bucket = unwinder_bucket(unwinder, head->key, head->subkey);
    *entry = *head;
    entry->next = *bucket;
    if (!copy_checks(entry, walker, caller))
        return NULL;
    drop_passed_checks(unwinder, entry, caller);
    *bucket = (uint16_t)unwinder->cache_used;
    unwinder->cache_used += ENTRY_WORDS + entry->check_count + 1U;
    add_pairs(unwinder, entry, caller);
    return entry;
}

static bool equip(struct unwinder *unwinder) {
    if (walk_init(&unwinder->walker, unwinder->walker.depth))
        unwinder->cache = arena_allocate(RECALL_CACHE_WORDS * sizeof(uint64_t));
    return unwinder->cache;
}

static OUT_OF_LINE uint32_t walk_unequipped(struct unwinder *unwinder, struct registers registers) {
    if (++unwinder->borrowed_walks > BORROWED_WALKS && equip(unwinder))
        return walk_from(&unwinder->walker, registers, true);
    for (struct spare *spare = spares; spare < spares + SPARE_WALKERS; spare++) {
        if (PEEK(spare->taken) || __atomic_exchange_n(&spare->taken, true, __ATOMIC_ACQUIRE))
            continue;
        spare->walker.stack = unwinder->walker.stack;
        walk_forget(&spare->walker);
        uint32_t stack = walk_init(&spare->walker, unwinder->walker.depth) ? walk_from(&spare->walker, registers, true)
                                                                           : MARKER_TOO_MANY;
        unwinder->walker.whole = spare->walker.whole;
        STORE(spare->taken, false);
        return stack;
    }
    return equip(unwinder) ? walk_from(&unwinder->walker, registers, true) : MARKER_TOO_MANY;
}

struct recalled *unwinder_walk(struct unwinder *unwinder, const struct caller *caller, uintptr_t key,
                               uintptr_t subkey) {
    struct walker *walker = &unwinder->walker;
    struct registers registers = {caller->return_address, caller->sp, *caller->fp_slot, 0};
    uint32_t stack =
        LIKELY(unwinder->cache) ? walk_from(walker, registers, true) : walk_unequipped(unwinder, registers);
    stack = stacks_leaf(stack, code_label(caller->label));
    struct recalled head = {
        .key = key, .subkey = subkey, .label = caller->label, .stack = stack, .is_irregular = !walker->whole};
    struct recalled *entry = NULL;
    if (UNLIKELY(stacks_is_overflow(stack)))
        ledger_lose(LOST_STACKS);
    else if (unwinder->cache && walker->whole && walker->frame_count > 0 && is_worth_keeping(unwinder, stack))
        entry = keep(unwinder, caller, &head);
    return entry ?: memcpy(unwinder->once, &head, sizeof(head));
}

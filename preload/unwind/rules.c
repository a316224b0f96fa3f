/* libunwind steps once from a made-up frame, through accessors of ours. Each register and each word that it loads from
 * that frame is a symbol, so the results say where the values came from. Its remote interface never reads the real
 * stack and takes no loader lock. The copy is our own; see embed_libunwind.py. */
#include "preload/unwind/rules.h"

#include "preload/sys/cpu.h"
#include "preload/unwind/signing.h"

#include <libunwind.h>
#include <string.h>

/* Exported for remote unwinders such as perf's, but in no public header. */
extern int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                                              void *);

enum { SYMBOL_SHIFT = 40, FIRST_REGISTER = 0x200, FIRST_LOAD = 0x400, MAX_LOADS = 16 };

struct made_up_frame {
    uintptr_t address;
    const struct object *object;
    bool has_table;
    struct signing_filter filter;
    unsigned load_count;
    unw_word_t loads[MAX_LOADS]; /* the addresses */
};

static unw_addr_space_t space;
static uintptr_t fiber_return_address;

/* Symbols lie above every real address, far enough apart for any offset. */
static unw_word_t symbol(unsigned number) {
    return (unw_word_t)number << SYMBOL_SHIFT;
}

static unsigned symbol_of(unw_word_t value) {
    return (unsigned)((value + (symbol(1) >> 1)) >> SYMBOL_SHIFT);
}

static int find_procedure(unw_addr_space_t unused, unw_word_t ip, unw_proc_info_t *info, int need, void *argument) {
    (void)unused;
    /* Version 1, a 4-byte pointer and count, and the sorted table of 4-byte pairs that every linker writes. */
    static const uint8_t usual_head[] = {1, 0x1b, 0x03, 0x3b};
    struct made_up_frame *frame = argument;
    const uint32_t *head = frame->object->unwind_index;
    if (!head || memcmp(head, usual_head, sizeof(usual_head)) != 0 || !head[2])
        return -UNW_ENOINFO;
    /* libunwind would search the table byte by byte, so it is shown only the entry that it would find. */
    const uint32_t *entry = &head[3];
    for (size_t count = head[2]; count > 1; count -= count / 2)
        entry += (uintptr_t)head + (uintptr_t)(int32_t)entry[count / 2 * 2] <= ip ? count / 2 * 2 : 0;
    unw_dyn_info_t table = {
        .start_ip = ip,
        .end_ip = ip + 1,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = (unw_word_t)head, .table_len = 1, .table_data = (unw_word_t)entry},
    };
    int result = UNW_OBJ(dwarf_search_unwind_table)(space, ip, &table, info, need, argument);
    frame->has_table |= result >= 0;
    if (result >= 0 && need)
        signing_filter_init(&frame->filter, info);
    return result;
}

static void put_procedure(unw_addr_space_t unused, unw_proc_info_t *info, void *argument) {
    (void)unused, (void)info, (void)argument;
}

static int find_dynamic_list(unw_addr_space_t unused, unw_word_t *address, void *argument) {
    (void)unused, (void)argument;
    *address = 0;
    return -UNW_ENOINFO;
}

static bool is_near_code(const struct made_up_frame *frame, unw_word_t address) {
    return address - frame->address + 16 < 48;
}

static OUT_OF_LINE int read_with_care(struct made_up_frame *frame, unw_word_t address, unw_word_t *value) {
    if (symbol_of(address) < FIRST_REGISTER) {
        /* libunwind looks at the code for signal frames and stubs, and it may not be readable. */
        bool is_code = !frame->has_table && is_near_code(frame, address);
        *value = is_code ? 0 : signing_filter_read(&frame->filter, address);
        return 0;
    }
    unsigned index = 0;
    while (index < frame->load_count && frame->loads[index] != address)
        index++;
    if (index == MAX_LOADS || !frame->has_table)
        return -UNW_EINVAL;
    frame->loads[index] = address;
    frame->load_count += index == frame->load_count;
    *value = symbol(FIRST_LOAD + index);
    return 0;
}

/* libunwind calls this for each byte of a table. */
static int access_memory(unw_addr_space_t unused, unw_word_t address, unw_word_t *value, int write, void *argument) {
    (void)unused;
    struct made_up_frame *frame = argument;
    if (UNLIKELY(write))
        return -UNW_EINVAL;
    if (UNLIKELY(is_near_code(frame, address) || frame->filter.end || symbol_of(address) >= FIRST_REGISTER))
        return read_with_care(frame, address, value);
    memcpy(value, (const void *)address, sizeof(*value));
    return 0;
}

static int access_register(unw_addr_space_t unused, unw_regnum_t number, unw_word_t *value, int write, void *argument) {
    (void)unused;
    const struct made_up_frame *frame = argument;
    *value = number == CPU_DWARF_PC ? frame->address : symbol(FIRST_REGISTER + (unsigned)number);
    return write ? -UNW_EINVAL : 0;
}

/* libunwind 1.8 asks for a name where there is no table, and does not check that it can. */
static int name_procedure(unw_addr_space_t unused, unw_word_t ip, char *name, size_t size, unw_word_t *offset,
                          void *argument) {
    (void)unused, (void)ip, (void)name, (void)size, (void)offset, (void)argument;
    return -UNW_ENOINFO;
}

static void make_space(void) {
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = put_procedure,
        .get_dyn_info_list_addr = find_dynamic_list,
        .access_mem = access_memory,
        .access_reg = access_register,
        .get_proc_name = name_procedure,
    };
    space = unw_create_addr_space(&accessors, 0);
    if (space)
        unw_set_caching_policy(space, UNW_CACHE_NONE);
}

void rules_init(void) {
    fiber_return_address = cpu_fiber_return_address();
}

/* The address from which this value was loaded, or 0. */
static unw_word_t source_of(const struct made_up_frame *frame, unw_word_t value) {
    unsigned index = symbol_of(value) - FIRST_LOAD;
    return index < frame->load_count ? frame->loads[index] : 0;
}

static bool offset_from(unw_word_t base, unw_word_t value, int32_t *offset) {
    *offset = (int32_t)(value - base);
    return value == base + (unw_word_t)(int64_t)*offset;
}

static struct rule read_rule(const struct made_up_frame *frame, unw_word_t cfa, unw_word_t ra, unw_word_t caller_fp) {
    const unw_word_t sp = symbol(FIRST_REGISTER + UNW_REG_SP);
    const unw_word_t fp = symbol(FIRST_REGISTER + CPU_DWARF_FP);
    struct rule rule = {.kind = RULE_TABLE};
    unw_word_t counted = source_of(frame, cfa) ?: cfa;
    if (counted != cfa) {
        rule.flags |= RULE_INDIRECT;
        rule.cfa_adjust = (int16_t)(cfa - symbol(symbol_of(cfa)));
    }
    if (offset_from(fp, counted, &rule.cfa_offset))
        rule.flags |= RULE_FROM_FP;
    else if (!offset_from(sp, counted, &rule.cfa_offset))
        return (struct rule){.kind = RULE_END};

    if (CPU_DWARF_LINK >= 0 && ra == symbol((unsigned)(FIRST_REGISTER + CPU_DWARF_LINK)))
        rule.flags |= RULE_IN_LINK;
    else if (!offset_from(cfa, source_of(frame, ra), &rule.ra_offset))
        return (struct rule){.kind = RULE_END};

    if (offset_from(cfa, source_of(frame, caller_fp), &rule.fp_offset))
        rule.flags |= RULE_FP_SAVED;
    else if (offset_from(fp, source_of(frame, caller_fp), &rule.fp_offset))
        rule.flags |= RULE_FP_SAVED | RULE_FP_AT_FP;
    else if (caller_fp != fp)
        rule.flags |= RULE_FP_LOST;
    return rule;
}

struct rule rules_learn(uintptr_t address, const struct object *object) {
    static const struct rule guess = {16, -8, -16, RULE_GUESS, RULE_FROM_FP | RULE_FP_SAVED, 0};
    if (address + 1 == fiber_return_address)
        return (struct rule){.kind = RULE_END};
    if (object && !space)
        make_space();
    if (!object || !space)
        return guess;
    struct made_up_frame frame = {.address = address, .object = object};
    unw_cursor_t cursor;
    unw_word_t cfa = 0;
    unw_word_t ra = 0;
    unw_word_t fp = 0;
    bool stepped = unw_init_remote(&cursor, space, &frame) == 0 && unw_step(&cursor) > 0 &&
                   unw_get_reg(&cursor, UNW_REG_SP, &cfa) == 0 && unw_get_reg(&cursor, UNW_REG_IP, &ra) == 0;
    if (stepped)
        unw_get_reg(&cursor, CPU_DWARF_FP, &fp);
    if (!frame.has_table)
        return guess;
    return stepped ? read_rule(&frame, cfa, ra, fp) : (struct rule){.kind = RULE_END};
}

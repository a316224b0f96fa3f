#include "preload/unwind/signing.h"

#include "common/sys.h"
#include "preload/sys/cpu.h"

#include <string.h>

enum { NOP = 0, NEGATE_RA_STATE = 0x2d };

/* By opcode: a count of bytes, `n` for a LEB128 number, or `b` for a block with such a number as its length. */
static const char operands[][3] = {
    [0x01] = "4",  [0x02] = "1",  [0x03] = "2",  [0x04] = "4",  [0x05] = "nn", [0x06] = "n",
    [0x07] = "n",  [0x08] = "n",  [0x09] = "nn", [0x0c] = "nn", [0x0d] = "n",  [0x0e] = "n",
    [0x0f] = "b",  [0x10] = "nb", [0x11] = "nn", [0x12] = "nn", [0x13] = "n",  [0x14] = "nn",
    [0x15] = "nn", [0x16] = "nb", [0x2e] = "n",  [0x2f] = "nn",
};

static const uint8_t *skip_number(const uint8_t *at, const uint8_t *end, bool is_length) {
    uint64_t number = 0;
    for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
        number |= (uint64_t)(*at & 0x7f) << shift;
        if (*at++ < 0x80)
            break;
    }
    return is_length && at < end ? at + MIN(number, (uint64_t)(end - at)) : at;
}

static const uint8_t *skip_instruction(const uint8_t *at, const uint8_t *end) {
    enum { OFFSET_OF_REGISTER = 2 }; /* in the top two bits */
    uint8_t opcode = *at++;
    if (opcode >> 6 == OFFSET_OF_REGISTER)
        return skip_number(at, end, false);
    for (size_t i = 0; opcode < COUNT_OF(operands) && i < 2 && operands[opcode][i]; i++) {
        char operand = operands[opcode][i];
        at = operand <= '9' ? at + (operand - '0') : skip_number(at, end, operand == 'b');
    }
    return at;
}

void signing_filter_init(struct signing_filter *filter, const unw_proc_info_t *info) {
    /* libunwind's record of a function is private. In these versions it starts with the bounds of two programs. */
    enum { NEEDED = CPU_SIGNS_RETURN_ADDRESSES && UNW_VERSION < UNW_VERSION_CODE(1, 8) };
    if (NEEDED && info->unwind_info) {
        const struct { const uint8_t *shared_start, *shared_end, *own_start, *own_end; } *record = info->unwind_info;
        *filter = (struct signing_filter){record->own_start, record->own_end};
    }
}

unw_word_t signing_filter_read(struct signing_filter *filter, unw_word_t address) {
    const uint8_t *start = (const uint8_t *)address;
    uint8_t bytes[sizeof(unw_word_t)];
    memcpy(bytes, start, sizeof(bytes));
    for (const uint8_t *at = filter->next; start < filter->end && at < MIN(filter->end, start + sizeof(bytes));
         at = skip_instruction(at, filter->end)) {
        if (at <= start)
            filter->next = at;
        if (at >= start && *at == NEGATE_RA_STATE)
            bytes[at - start] = NOP;
    }
    unw_word_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

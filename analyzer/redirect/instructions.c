#include "analyzer/redirect/instructions.h"

#include "analyzer/base/words.h"

#include <Zydis/Zydis.h>
#include <string.h>

enum { MOST_UNSIZED_BYTES = 4096, JUMP = 0xe9, SHORT_IF = 0x70, MOST_GROWTH_BYTES = 24 };

struct instruction {
    ZydisDecodedInstruction decoded;
    const uint8_t *bytes;
    uint64_t address, end;
    uint64_t target; /* of a branch, or of an operand that is relative to the instruction; else 0 */
    bool is_branch;  /* to `target` itself */
};

static bool decode(Elf *elf, uint64_t address, struct instruction *instruction) {
    ZydisDecoder decoder;
    ZydisDecodedInstruction *decoded = &instruction->decoded;
    size_t size = 0;
    if (!(instruction->bytes = functions_bytes_at(elf, address, &size)))
        return false;
#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE /* from version 4 on */
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZyanStatus status = ZydisDecoderDecodeInstruction(&decoder, NULL, instruction->bytes, size, decoded);
#else
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_ADDRESS_WIDTH_64);
    ZyanStatus status = ZydisDecoderDecodeBuffer(&decoder, instruction->bytes, size, decoded);
#endif
    if (!ZYAN_SUCCESS(status))
        return false;
    instruction->address = address;
    instruction->end = address + decoded->length;
    instruction->is_branch = decoded->raw.imm[0].is_relative;
    int64_t distance = instruction->is_branch ? decoded->raw.imm[0].value.s : decoded->raw.disp.value;
    instruction->target = decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE ? instruction->end + (uint64_t)distance : 0;
    return true;
}

static bool is_last(const struct instruction *instruction) {
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_RET || mnemonic == ZYDIS_MNEMONIC_UD2;
}

struct output {
    struct plan_entry *entry;
    size_t used, fixups;
};

static void add_bytes(struct output *output, const void *bytes, size_t size) {
    memcpy(output->entry->code + output->used, bytes, size);
    output->used += size;
}

/* Adds an instruction that has a 32-bit distance to `target` at byte `at`. */
static bool add_relative(struct output *output, const void *bytes, size_t size, size_t at, uint64_t target) {
    int64_t distance = (int64_t)(target - (output->used + size));
    if (output->fixups == PLAN_FIXUPS || distance != (int32_t)distance)
        return false;
    at += output->used;
    add_bytes(output, bytes, size);
    memcpy(output->entry->code + at, &(int32_t){(int32_t)distance}, sizeof(int32_t));
    output->entry->fixups[output->fixups++] = (uint8_t)at;
    return true;
}

static bool add_jump(struct output *output, uint64_t target) {
    return add_relative(output, (uint8_t[5]){JUMP}, 5, 1, target);
}

/* The callee must return into the function itself, where unwind tables know the way. */
static bool add_call(struct output *output, const struct instruction *call) {
    add_bytes(output, "\x50\x50", 2);                                      /* push %rax twice */
    bool fits = add_relative(output, "\x48\x8d\x05....", 7, 3, call->end); /* lea end, %rax */
    add_bytes(output, "\x48\x89\x44\x24\x08\x58", 6);                      /* mov %rax, 8(%rsp); pop %rax */
    return fits && (call->is_branch ? add_jump(output, call->target)
                                    : add_relative(output, "\xff\x25....", 6, 2, call->target));
}

static bool add_moved(struct output *output, const struct instruction *instruction) {
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    if (output->used + MOST_GROWTH_BYTES + PLAN_JUMP_BYTES > PLAN_CODE_BYTES)
        return false;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_CALL)
        return instruction->target && add_call(output, instruction);
    if (!instruction->target) {
        add_bytes(output, instruction->bytes, decoded->length);
        return decoded->mnemonic != ZYDIS_MNEMONIC_SYSCALL && decoded->mnemonic != ZYDIS_MNEMONIC_INT3;
    }
    if (!instruction->is_branch)
        return add_relative(output, instruction->bytes, decoded->length, decoded->raw.disp.offset, instruction->target);
    if (decoded->mnemonic == ZYDIS_MNEMONIC_JMP)
        return add_jump(output, instruction->target);
    /* Of the conditional jumps, loop and jrcxz have no long form. */
    return (decoded->opcode_map == ZYDIS_OPCODE_MAP_0F || (decoded->opcode & 0xf0) == SHORT_IF) &&
           add_relative(output, (uint8_t[6]){0x0f, 0x80 | (decoded->opcode & 0xf)}, 6, 2, instruction->target);
}

static bool is_padding(Elf *elf, uint64_t address, uint64_t end) {
    struct instruction instruction;
    for (; address < end; address = instruction.end)
        if (!decode(elf, address, &instruction) ||
            (instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP && instruction.decoded.mnemonic != ZYDIS_MNEMONIC_INT3))
            return false;
    return true;
}

/* A loop that begins at the entry point itself would enter the wrapper again at each turn. */
static bool is_jumped_into(Elf *elf, const struct plan_entry *entry) {
    struct instruction instruction;
    for (uint64_t at = entry->address; at < entry->address + entry->size; at = instruction.end) {
        if (!decode(elf, at, &instruction))
            return true;
        if (instruction.is_branch && instruction.target - entry->address < PLAN_JUMP_BYTES &&
            instruction.decoded.mnemonic != ZYDIS_MNEMONIC_CALL)
            return true;
    }
    return false;
}

bool instructions_move_prologue(Elf *elf, struct plan_entry *entry) {
    struct output output = {entry, 0, 0};
    struct instruction instruction = {.end = entry->address};
    uint64_t end = entry->address + PLAN_JUMP_BYTES;
    size_t size = 0;
    const uint8_t *bytes = functions_bytes_at(elf, entry->address, &size);
    if (size < PLAN_JUMP_BYTES || !entry->size || is_jumped_into(elf, entry))
        return false;
    memcpy(entry->replaced, bytes, PLAN_JUMP_BYTES);
    while (instruction.end < end) {
        if (!decode(elf, instruction.end, &instruction) || !add_moved(&output, &instruction))
            return false;
        if (is_last(&instruction) || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
            return is_padding(elf, instruction.end, end);
    }
    return add_jump(&output, instruction.end);
}

GArray *instructions_find_exits(Elf *elf, uint64_t address, uint64_t size) {
    GArray *exits = g_array_new(FALSE, FALSE, sizeof(struct exit));
    struct instruction instruction = {.end = address};
    while (instruction.end - address < (size ?: MOST_UNSIZED_BYTES) && decode(elf, instruction.end, &instruction)) {
        struct exit exit = {instruction.target, "", instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL};
        bool leaves = instruction.is_branch ? instruction.target - address >= size
                                            : exit.is_call || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_JMP;
        if (leaves && instruction.target && !instruction.is_branch)
            exit.address = functions_in_word(elf, instruction.target, &exit.import);
        if (leaves && instruction.target)
            g_array_append_val(exits, exit);
        if (!size && is_last(&instruction))
            break;
    }
    return exits;
}

static bool is_compared_soon(Elf *elf, const struct instruction *load) {
    enum { NEAR_INSTRUCTIONS = 4, REGISTER_MODE = 3 };
    unsigned loaded = load->decoded.raw.rex.R << 3 | load->decoded.raw.modrm.reg;
    struct instruction next = *load;
    for (int i = 0; i < NEAR_INSTRUCTIONS && decode(elf, next.end, &next) && !is_last(&next); i++) {
        const ZydisDecodedInstruction *decoded = &next.decoded;
        if (decoded->mnemonic == ZYDIS_MNEMONIC_CMP && decoded->raw.rex.W && !decoded->raw.imm[0].size &&
            ((decoded->raw.rex.R << 3 | decoded->raw.modrm.reg) == (int)loaded ||
             (decoded->raw.modrm.mod == REGISTER_MODE &&
              (decoded->raw.rex.B << 3 | decoded->raw.modrm.rm) == (int)loaded)))
            return true;
    }
    return false;
}

/* Decoding a whole program would take seconds, so this looks for the three bytes that begin such an instruction. */
void instructions_find_compared(Elf *elf, GHashTable *names) {
    enum { LOAD = 0x8b, COMPARE = 0x39, LENGTH = 7 };
    g_autoptr(GHashTable) words = functions_by_word(elf);
    GElf_Phdr segment;
    for (int i = 0; g_hash_table_size(words) && gelf_getphdr(elf, i, &segment); i++) {
        size_t size = 0;
        const uint8_t *code = segment.p_type == PT_LOAD && segment.p_flags & PF_X
                                  ? functions_bytes_at(elf, segment.p_vaddr, &size)
                                  : NULL;
        for (size_t at = 0; at + LENGTH <= size; at++) {
            if ((code[at] & 0xf8) != 0x48 || (code[at + 2] & 0xc7) != 5 ||
                (code[at + 1] != LOAD && (code[at + 1] & ~2) != COMPARE))
                continue;
            struct instruction use;
            int32_t distance;
            memcpy(&distance, code + at + 3, sizeof(distance));
            const char *name = g_hash_table_lookup(
                words, GSIZE_TO_POINTER(segment.p_vaddr + at + LENGTH + (uint64_t)(int64_t)distance));
            if (name && decode(elf, segment.p_vaddr + at, &use) &&
                (code[at + 1] != LOAD || is_compared_soon(elf, &use)))
                g_hash_table_add(names, (void *)words_intern_exact(name));
        }
    }
}

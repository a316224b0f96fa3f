#include "analyzer/attach/stubs.h"

#include "analyzer/base/array.h"

#include <gelf.h>
#include <string.h>
#include <sys/ptrace.h>

enum { PAGE_BYTES = 4096 };

static size_t offset_of(const char *label) {
    return (uintptr_t)label - (uintptr_t)stubs_start;
}

static size_t room_bytes(void) {
    return (offset_of(stubs_end) + sizeof(long) - 1) / sizeof(long) * sizeof(long);
}

/* In a module that is never unloaded. */
static uint64_t find_room(const struct target *target) {
    uint64_t room = 0;
    ARRAY_EACH (const struct area, target->areas, area) {
        struct remote_module module = remote_module_at(target->remote, area->start);
        bool stays = area->is_code && module.elf && *module.path == '/' &&
                     (area->owner == OWNER_GLIBC || area->owner == OWNER_LOADER ||
                      target->program_entry - area->start < area->end - area->start);
        GElf_Phdr segment;
        for (int i = 0; stays && gelf_getphdr(module.elf, i, &segment); i++) {
            uint64_t spare_bytes = area->end - (module.bias + segment.p_vaddr + segment.p_memsz);
            if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && spare_bytes >= room_bytes() &&
                spare_bytes < PAGE_BYTES)
                room = area->end - room_bytes();
        }
    }
    return room;
}

static uint64_t search(const struct target *target, uint64_t start, size_t size) {
    g_autofree char *bytes = g_malloc(size);
    const char *found =
        size && target_read(target, start, bytes, size) ? memmem(bytes, size, stubs_start, offset_of(stubs_end)) : NULL;
    return found ? start + (uint64_t)(found - bytes) : 0;
}

bool stubs_find(struct target *target) {
    struct area code = target_area_at(target, target->serve);
    target->library_stubs = target->library_stubs ?: search(target, code.start, code.end - code.start);
    target->lent_stubs = target->lent_stubs ?: search(target, find_room(target), room_bytes());
    return !target->serve || target->library_stubs;
}

void stubs_install(struct target *target, int tid) {
    if (stubs_address(target, stubs_start))
        return;
    uint64_t room = find_room(target);
    for (size_t at = 0; room && at < room_bytes(); at += sizeof(long)) {
        long word = 0;
        memcpy(&word, stubs_start + at, MIN(sizeof(word), offset_of(stubs_end) - at));
        room = ptrace(PTRACE_POKETEXT, tid, room + at, word) == 0 ? room : 0;
    }
    target->lent_stubs = room;
}

uint64_t stubs_address(const struct target *target, const char *label) {
    uint64_t start = target->library_stubs ?: target->lent_stubs;
    return start ? start + offset_of(label) : 0;
}

bool stubs_are_at(const struct target *target, uint64_t address, const char *label) {
    uint64_t start = address - offset_of(label);
    return start && (start == target->library_stubs || start == target->lent_stubs);
}

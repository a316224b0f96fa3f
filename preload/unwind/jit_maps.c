#include "preload/unwind/jit_maps.h"

#include "common/sys.h"
#include "common/text.h"
#include "preload/sys/ledger.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/objects.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum { MAX_COPIES = 64, MAX_DUMPS = 64, COMPARED_BYTES = 4096 };

/* Not wiped, since a forked child has the same copies. Past the limit, the oldest is forgotten. */
static struct copy {
    struct range range;
    uintptr_t original;
} copies[MAX_COPIES];
static unsigned copy_count;

static WIPED unsigned dump_count;

static void note_dump(void *argument) {
    const struct jit_mapping *mapping = argument;
    char link[64];
    char path[PATH_MAX] = {0};
    struct text text = TEXT_OVER(link);
    text_add(&text, "/proc/thread-self/fd/");
    text_add_number(&text, (uint64_t)mapping->fd);
    SYS(readlinkat, AT_FDCWD, link, path, sizeof(path) - 1);
    const char *name = strrchr(path, '/');
    if (!name || strncmp(name, "/jit-", strlen("/jit-")) != 0 || !text_ends_with(name, ".dump") ||
        dump_count == MAX_DUMPS)
        return;
    uint32_t path_ref = ledger_add_string(path);
    uint32_t ref = path_ref ? LEDGER_ADD(RECORD_JIT_FILE, struct ledger_jit_file) : 0;
    if (ref)
        ((struct ledger_jit_file *)ledger_at(ref))->path = path_ref;
    dump_count++;
}

/* This takes the file for the caller's own. jit_maps_original checks that. */
static void note_copy(const struct jit_mapping *mapping) {
    struct object object;
    if (!objects_find(mapping->caller, &object))
        return;
    size_t count = 0;
    const ElfW(Phdr) *segment = objects_segments(&object, &count);
    for (; count > 0; count--, segment++) {
        uint64_t offset = mapping->offset - segment->p_offset;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && offset < segment->p_filesz) {
            SLOW_PATH_SCOPE();
            copies[copy_count++ % MAX_COPIES] =
                (struct copy){mapping->range, object.map->l_addr + segment->p_vaddr + offset};
        }
    }
}

void jit_maps_note(struct jit_mapping *mapping) {
    if (mapping->offset == 0)
        slow_path_run(note_dump, mapping);
    else
        note_copy(mapping);
}

uintptr_t jit_maps_original(uintptr_t address) {
    for (size_t i = 0; i < MAX_COPIES; i++) {
        if (!range_contains(&copies[i].range, address))
            continue;
        /* The copy may have been unmapped since, and other code put in its place. */
        uintptr_t original = copies[i].original + (address - copies[i].range.start);
        uintptr_t in_page = address % COMPARED_BYTES;
        if (arena_is_readable(original) &&
            !memcmp((const void *)(address - in_page), (const void *)(original - in_page), COMPARED_BYTES))
            return original;
    }
    return 0;
}

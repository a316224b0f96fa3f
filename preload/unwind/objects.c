#include "preload/unwind/objects.h"

#include "preload/sys/dynamic.h"
#include "preload/sys/self.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

enum { SEARCHED_WORDS = 128 };

/* struct dl_find_object, which headers before glibc 2.35 lack. */
struct found {
    uint64_t flags;
    struct range range;
    struct link_map *map;
    const void *unwind_index;
    uint64_t reserved[7];
};

static int (*find_by_loader)(uintptr_t address, struct found *found);

/* For older loaders: their list, and where in a link map they keep its span. */
static struct link_map *first_map;
static size_t range_word;

void objects_init(void) {
    struct found found;
    find_by_loader = dlsym(RTLD_NEXT, "_dl_find_object");
    if (find_by_loader && find_by_loader((uintptr_t)self_start, &found) == 0)
        return;
    find_by_loader = NULL;
    Dl_info info;
    struct link_map *own = NULL;
    dladdr1(self_start, &info, (void **)&own, RTLD_DL_LINKMAP);
    const uintptr_t *words = (const uintptr_t *)own;
    for (size_t i = 0; own && i < SEARCHED_WORDS && !range_word; i++)
        if (words[i] == (uintptr_t)self_start && words[i + 1] == (uintptr_t)wiped_end)
            range_word = i;
    for (first_map = range_word ? own : NULL; first_map && first_map->l_prev;)
        first_map = first_map->l_prev;
}

/* Fills in the rest. False for a gap between its segments, where the kernel may have put something else. */
static bool holds(struct object *object, uintptr_t address) {
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    bool found = false;
    size_t count;
    for (const ElfW(Phdr) *segment = objects_segments(object, &count); count > 0; count--, segment++) {
        uintptr_t start = object->map->l_addr + segment->p_vaddr;
        struct range pages = {start - start % page_bytes, ROUND_UP(start + segment->p_memsz, page_bytes)};
        found |= segment->p_type == PT_LOAD && range_contains(&pages, address);
        if (segment->p_type == PT_GNU_EH_FRAME)
            object->unwind_index = (const void *)start;
    }
    return found;
}

/* dl_iterate_phdr takes a lock that the host may hold while it waits for this thread. Without it a link map may be
 * freed as we read it, so what it says counts only if it is still on the list afterwards. */
static bool find_in_list(uintptr_t address, const struct link_map *wanted, struct object *object) {
    struct link_map **link = &first_map;
    for (struct link_map *map = first_map; map;) {
        const uintptr_t *words = (const uintptr_t *)map + range_word;
        struct range range = {LOAD(words[0]), LOAD(words[1])};
        struct link_map *next = LOAD(map->l_next);
        bool is_listed = LOAD(*link) == map;
        *object = (struct object){map, range, NULL};
        if (is_listed && range_contains(&range, address) && (wanted ? map == wanted : holds(object, address)))
            return true;
        link = is_listed ? &map->l_next : &first_map;
        map = is_listed ? next : first_map;
    }
    return false;
}

bool objects_find(uintptr_t address, struct object *object) {
    struct found found;
    if (!find_by_loader)
        return find_in_list(address, NULL, object);
    if (find_by_loader(address, &found) != 0)
        return false;
    *object = (struct object){found.map, found.range, found.unwind_index};
    return true;
}

bool objects_is_at(const struct link_map *map, uintptr_t address) {
    struct object object;
    return find_by_loader ? objects_find(address, &object) && object.map == map : find_in_list(address, map, &object);
}

struct range objects_range_of(uintptr_t address) {
    struct object object;
    return objects_find(address, &object) ? object.range : (struct range){0};
}

const ElfW(Phdr) * objects_segments(const struct object *object, size_t *count) {
    if (!object->map->l_prev) { /* the program's range may be only one of its segments */
        *count = getauxval(AT_PHNUM);
        return (const void *)getauxval(AT_PHDR);
    }
    const ElfW(Ehdr) *head = (const void *)object->range.start;
    if (!arena_is_readable((uintptr_t)head) || memcmp(head->e_ident, ELFMAG, SELFMAG) != 0 ||
        head->e_phoff + head->e_phnum * sizeof(ElfW(Phdr)) > 4096) {
        *count = 0;
        return NULL;
    }
    *count = head->e_phnum;
    return (const void *)((const char *)head + head->e_phoff);
}

bool objects_mentions(const struct object *object, const char *name) {
    const struct link_map *map = object->map;
    const void *strings =
        arena_is_readable((uintptr_t)map->l_ld) ? dynamic_table(map->l_ld, map->l_addr, DT_STRTAB) : NULL;
    return strings && arena_is_readable((uintptr_t)strings) &&
           memmem(strings, dynamic_value(map->l_ld, DT_STRSZ), name, strlen(name) + 1);
}

#include "preload/unwind/modules.h"

#include "common/sys.h"
#include "common/text.h"
#include "preload/sys/filter.h"
#include "preload/sys/hash.h"
#include "preload/sys/ledger.h"
#include "preload/sys/map.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

static WIPED struct {
    struct module *first; /* only ever added to, so it can be read without the lock */
    struct map by_link_map;
    uint32_t count;
} modules;

void (*modules_on_load)(const struct object *, const struct module *);

static void read_build_id(const ElfW(Phdr) * segment, uintptr_t bias, struct ledger_module *entry) {
    size_t unit = segment->p_align == 8 ? 8 : 4;
    const char *notes = (const char *)(bias + segment->p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_filesz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t value_at = ROUND_UP(at + sizeof(*note) + note->n_namesz, unit);
        at = ROUND_UP(value_at + note->n_descsz, unit);
        if (at <= segment->p_filesz && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
            !memcmp(note + 1, "GNU", 4) && note->n_descsz <= sizeof(entry->build_id)) {
            memcpy(entry->build_id, notes + value_at, note->n_descsz);
            entry->build_id_bytes = note->n_descsz;
        }
    }
}

static void add_address(struct text *text, uintptr_t address) {
    uint64_t bytes = __builtin_bswap64(address);
    char digits[17];
    struct text hex = TEXT_OVER(digits);
    text_add_hex(&hex, &bytes, sizeof(bytes));
    text_add(text, digits + strspn(digits, "0"));
}

/* The kernel knows the file of a mapping, whatever folder the host was in when it loaded it by a relative name. */
static bool read_mapped_path(const ElfW(Phdr) * segment, uintptr_t bias, char path[PATH_MAX]) {
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    char buffer[64];
    struct text link = TEXT_OVER(buffer);
    text_add(&link, "/proc/self/map_files/");
    add_address(&link, (bias + segment->p_vaddr) / page_bytes * page_bytes);
    text_add(&link, "-");
    add_address(&link, ROUND_UP(bias + segment->p_vaddr + segment->p_filesz, page_bytes));
    return SYS(readlinkat, AT_FDCWD, buffer, path, PATH_MAX - 1) > 0;
}

static void guess_path(const char *name, char path[PATH_MAX]) {
    if (!*name && SYS(readlinkat, AT_FDCWD, "/proc/thread-self/exe", path, PATH_MAX - 1) > 0)
        return;
    name = *name ? name : (const char *)getauxval(AT_EXECFN) ?: "";
    char folder[PATH_MAX] = {0};
    struct text text = text_over(path, PATH_MAX);
    if (*name != '/' && strchr(name, '/') && SYS(getcwd, folder, sizeof(folder)) > 0) {
        text_add(&text, folder);
        text_add(&text, "/");
    }
    text_add(&text, name);
}

static void describe(const struct object *object, struct ledger_module *entry, char path[PATH_MAX]) {
    const struct link_map *map = object->map;
    size_t count;
    const ElfW(Phdr) *segments = objects_segments(object, &count);
    bool found = map->l_name[0] == '/' && strncmp(map->l_name, "/proc/", 6) != 0;
    if (found)
        guess_path(map->l_name, path);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_NOTE)
            read_build_id(&segments[i], map->l_addr, entry);
        else if (segments[i].p_type == PT_LOAD && !found)
            found = read_mapped_path(&segments[i], map->l_addr, path);
    }
    if (!found)
        guess_path(map->l_name, path);
    struct stat status = {0};
    bool is_gone = text_ends_with(path, " (deleted)"); /* and another file may have taken its name */
    SYS(newfstatat, AT_FDCWD, is_gone && !*map->l_name ? "/proc/thread-self/exe" : path, &status, 0);
    if (is_gone)
        *strrchr(path, ' ') = '\0';
    entry->size = (uint64_t)status.st_size;
    entry->mtime_ns = (uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec;
}

static bool is_same_file(const struct ledger_module *known, const struct ledger_module *described, const char *path) {
    return known->size == described->size && known->mtime_ns == described->mtime_ns &&
           !memcmp(known->build_id, described->build_id, sizeof(known->build_id)) &&
           !strcmp(((const struct ledger_text *)ledger_at(known->path))->bytes, path);
}

static uint64_t hash_file(const struct ledger_module *entry) {
    uint64_t hash = hash_word(hash_word(0, entry->size), entry->mtime_ns);
    return entry->build_id_bytes ? hash_words(hash, entry->build_id, sizeof(entry->build_id)) : 0;
}

static const struct ledger_module *add_entry(struct ledger_module *described, const char *path) {
    described->path = ledger_add_string(path);
    uint32_t ref = described->path ? LEDGER_ADD(RECORD_MODULE, struct ledger_module) : 0;
    if (!ref)
        return NULL;
    struct ledger_module *entry = ledger_at(ref);
    described->head = entry->head;
    *entry = *described;
    return entry;
}

static struct module *find_or_add(const struct object *object) {
    struct ledger_module described = {0};
    char path[PATH_MAX] = {0};
    describe(object, &described, path);
    struct module fresh = {.file_hash = hash_file(&described), .bias = object->map->l_addr, .next = modules.first};
    for (struct module *module = modules.first; module; module = module->next) {
        if (!is_same_file(module->entry, &described, path))
            continue;
        if (module->bias == fresh.bias)
            return module;
        fresh.id = module->id;
        fresh.entry = module->entry;
    }
    if (!fresh.entry && (fresh.entry = add_entry(&described, path)))
        fresh.id = FRAME_FIRST_MODULE + modules.count++;
    struct module *module = fresh.entry ? arena_allocate(sizeof(*module)) : NULL;
    if (module) {
        fresh.placement = fresh.next ? fresh.next->placement + 1 : 1;
        *module = fresh;
        STORE(modules.first, module);
    }
    return module;
}

/* From the index, or the table if that comes first, to the end of their segment. Little else follows them. */
static struct range find_unwind_tables(const struct object *object) {
    const int32_t *index = object->unwind_index;
    size_t count = 0;
    for (const ElfW(Phdr) *segment = index ? objects_segments(object, &count) : NULL; count > 0; count--, segment++) {
        uintptr_t start = object->map->l_addr + segment->p_vaddr;
        struct range whole = {start, start + segment->p_filesz};
        if (segment->p_type != PT_LOAD || !range_contains(&whole, (uintptr_t)index))
            continue;
        uintptr_t table = (uintptr_t)&index[1] + (uintptr_t)(intptr_t)index[1];
        return (struct range){range_contains(&whole, table) ? MIN(table, (uintptr_t)index) : (uintptr_t)index,
                              whole.end};
    }
    return (struct range){0};
}

const struct module *modules_first(void) {
    return modules.first;
}

struct module *modules_find(const struct object *object) {
    return map_get(&modules.by_link_map, (uintptr_t)object->map);
}

struct module *modules_get(const struct object *object) {
    struct link_map *map = object->map;
    struct module *module = modules_find(object);
    if (module)
        return module;
    module = find_or_add(object);
    if (!module || !map_put(&modules.by_link_map, (uintptr_t)map, module))
        return NULL;
    module->range = object->range;
    module->unwind_tables = find_unwind_tables(object);
    filter_change(map, 1);
    STORE(module->link_map, map);
    if (modules_on_load)
        modules_on_load(object, module);
    return module;
}

bool modules_is_link_map(const void *block) {
    for (const struct module *module = LOAD(modules.first); module; module = module->next)
        if (PEEK(module->link_map) == block)
            return block;
    return false;
}

struct range modules_take_unloaded(const void *freed) {
    for (struct module *module = modules.first; module; module = module->next) {
        if (!module->link_map ||
            (freed ? module->link_map != freed : objects_is_at(module->link_map, module->range.start)))
            continue;
        struct range range = module->range;
        map_put(&modules.by_link_map, (uintptr_t)module->link_map, NULL);
        filter_change(module->link_map, -1);
        STORE(module->link_map, NULL);
        module->range = (struct range){0};
        module->unloads++;
        return range;
    }
    return (struct range){0};
}

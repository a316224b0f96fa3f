#include "preload/leaks/own_suppressions.h"

#include "common/private_fds.h"
#include "common/sys.h"
#include "preload/sys/dynamic.h"
#include "preload/sys/ledger.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/objects.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

enum { CHUNK_BYTES = 16 << 10, MOST_TEXT_BYTES = 1 << 20 };

static const char name[] = "__lsan_default_suppressions";

static char *text;

static bool read_at(long fd, void *buffer, size_t size, uint64_t offset) {
    return SYS(pread64, fd, buffer, size, offset) == (long)size;
}

static uintptr_t find_by_name_offset(long fd, const ElfW(Shdr) * table, size_t name_offset) {
    ElfW(Sym) symbols[CHUNK_BYTES / sizeof(ElfW(Sym))] = {0};
    for (size_t at = 0; at < table->sh_size; at += sizeof(symbols)) {
        size_t size = MIN(table->sh_size - at, sizeof(symbols));
        if (!read_at(fd, symbols, size, table->sh_offset + at))
            break;
        for (const ElfW(Sym) *symbol = symbols; symbol < symbols + size / sizeof(*symbol); symbol++)
            if (symbol->st_name == name_offset && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx)
                return symbol->st_value;
    }
    return 0;
}

/* The file is read and not mapped, since its pages would count as the program's. */
static uintptr_t find_in_table(long fd, const ElfW(Shdr) * table, const ElfW(Shdr) * strings) {
    char chunk[CHUNK_BYTES + sizeof(name) - 1];
    uintptr_t value = 0;
    for (size_t at = 0; !value && at < strings->sh_size; at += CHUNK_BYTES) {
        size_t size = MIN(strings->sh_size - at, sizeof(chunk));
        if (!read_at(fd, chunk, size, strings->sh_offset + at))
            break;
        for (const char *found = chunk;
             !value && (found = memmem(found, size - (size_t)(found - chunk), name, sizeof(name))); found++)
            value = find_by_name_offset(fd, table, at + (size_t)(found - chunk));
    }
    return value;
}

/* The file is the loader's if that was run as a command. */
static uintptr_t find_in_file(long fd) {
    struct object program;
    ElfW(Ehdr) head = {0};
    ElfW(Shdr) table = {0}, strings = {0};
    if (!objects_find(getauxval(AT_ENTRY), &program) || !read_at(fd, &head, sizeof(head), 0) ||
        program.map->l_addr + head.e_entry != getauxval(AT_ENTRY))
        return 0;
    for (size_t i = head.e_shnum; table.sh_type != SHT_SYMTAB;)
        if (!i-- || !read_at(fd, &table, sizeof(table), head.e_shoff + i * sizeof(table)))
            return 0;
    uintptr_t value = read_at(fd, &strings, sizeof(strings), head.e_shoff + table.sh_link * sizeof(strings))
                          ? find_in_table(fd, &table, &strings)
                          : 0;
    return value ? program.map->l_addr + value : 0;
}

static long search_program(void *function) {
    long fd = SYS(openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    *(uintptr_t *)function = find_in_file(fd);
    SYS(close, fd);
    return 0;
}

/* A dlsym that fails would allocate. */
static uintptr_t find_exported(void) {
    struct object program;
    for (const struct link_map *map = objects_find(getauxval(AT_ENTRY), &program) ? program.map : NULL; map;
         map = map->l_next) {
        const ElfW(Sym) *symbol = dynamic_find(map->l_ld, map->l_addr, name);
        if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            return map->l_addr + symbol->st_value;
    }
    return 0;
}

/* A program exports the function only if it was linked with the sanitizer, so its full table of symbols is read. */
static void find_function(void *function) {
    private_fds_run(search_program, function);
    if (!*(uintptr_t *)function)
        *(uintptr_t *)function = find_exported();
}

void own_suppressions_read(void) {
    uintptr_t function = 0;
    slow_path_run(find_function, &function);
    const char *given = function ? ((const char *(*)(void))function)() : NULL;
    size_t length = given ? strnlen(given, MOST_TEXT_BYTES) : 0;
    if (length && (text = arena_map(length + 1)))
        memcpy(text, given, length);
}

void own_suppressions_record(void) {
    static WIPED bool is_recorded;
    for (const char *line = is_recorded ? NULL : text; line && *line;) {
        size_t length = strcspn(line, "\n");
        uint32_t copy = ledger_add_text(line, length);
        uint32_t ref = copy ? LEDGER_ADD(RECORD_SUPPRESSION, struct ledger_suppression) : 0;
        if (ref)
            ((struct ledger_suppression *)ledger_at(ref))->line = copy;
        line += length + (line[length] != '\0');
    }
    is_recorded = true;
}

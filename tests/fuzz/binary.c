/* An ELF file, as it is read for names and for the allocators that are linked into it. */
#include "tests/fuzz/fuzz.h"

#include "analyzer/redirect/allocators.h"
#include "analyzer/symbols/elf_file.h"

enum { LOOKUPS = 24, STEP_BYTES = 13 };

static void check_name(const char *name) {
    g_assert_true(name && g_utf8_validate(name, -1, NULL));
}

static void name_all(Elf *elf, const char *path, const struct stat *status) {
    g_autofree char *build_id = elf_file_build_id(elf);
    struct symbols *symbols = symbols_create(&(struct symbols_options){0});
    int64_t mtime_ns = status->st_mtim.tv_sec * INT64_C(1000000000) + status->st_mtim.tv_nsec;
    struct symbols_module *module =
        symbols_module(symbols, &(struct symbols_identity){path, build_id, status->st_size, mtime_ns, NULL});
    GElf_Shdr text = {0};
    elf_file_section(elf, ".text", &text);
    for (uint64_t i = 0, address = text.sh_addr; i < LOOKUPS; i++, address += STEP_BYTES) {
        const struct symbols_place *place = symbols_lookup(module, address);
        for (unsigned frame = 0; frame < place->count; frame++)
            check_name(place->frames[frame].name);
        if (place->is_folded)
            symbols_unfold(module, address, module, address + i);
    }
    check_name(symbols_lookup_data(module, text.sh_addr + text.sh_size));
    check_name(symbols_module_problem(module));
    symbols_destroy(symbols);
}

static void plan(Elf *elf, const char *path, bool is_attaching) {
    g_autoptr(GArray) pools = shapes_parse_pools((char *[]){"make_small(size), outer(block)", NULL}, NULL);
    struct planner planner;
    planner_init(&planner, &(struct symbols_options){0}, pools, is_attaching);
    g_free(planner_plan(&planner, &(struct planned_module){elf, path, true, NULL}));
    planner_deinit(&planner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_unsetenv("DEBUGINFOD_URLS");
    const char *path = fuzz_write_file("binary", data, size);
    struct stat status;
    Elf *elf = elf_file_open(path, &status, &(int){0});
    if (!elf)
        return 0;
    name_all(elf, path, &status);
    plan(elf, path, size % 2);
    elf_end(elf);
    return 0;
}

#include "analyzer/symbols/jit.h"

#include "analyzer/symbols/jit_files.h"
#include "analyzer/symbols/jit_names.h"
#include "analyzer/symbols/ranges.h"

enum { MAX_RIVALS_SHOWN = 3, MAX_INLINED = 64 };

struct symbols_jit {
    struct symbols_process process; /* without its paths */
    struct symbol_names *names;
    char **candidates;
    const char *sysroot;
    GArray *tables; /* NULL until the first lookup */
    char *problem;
    GPtrArray *places;
};

struct symbols_jit *jit_create(const struct symbols_process *process, const struct locator *locator,
                               struct symbol_names *names) {
    struct symbols_jit *jit = g_new(struct symbols_jit, 1);
    *jit = (struct symbols_jit){.process = *process,
                                .names = names,
                                .sysroot = locator->sysroot,
                                .candidates = jit_files_candidates(process, locator),
                                .places = g_ptr_array_new_with_free_func(g_free)};
    jit->process.jit_files = NULL;
    jit->process.profile_folder = NULL;
    return jit;
}

void jit_destroy(struct symbols_jit *jit) {
    g_ptr_array_unref(jit->places);
    g_clear_pointer(&jit->tables, g_array_unref);
    g_strfreev(jit->candidates);
    g_free(jit->problem);
    g_free(jit);
}

static int compare_announced(const void *left, const void *right) {
    const struct jit_code *a = *(const struct jit_code *const *)left;
    const struct jit_code *b = *(const struct jit_code *const *)right;
    return (a > b) - (a < b);
}

/* The code that can have been at the address from `seen_ns` on, in the order announced. A frame stands for every use
 * of its address from its first, so later code is a rival. With no times, all of it is. */
static GPtrArray *find_code(const struct jit_table *table, uint64_t address, uint64_t seen_ns) {
    GPtrArray *found = g_ptr_array_new();
    for (const struct range *range = NULL; (range = ranges_find(table->ranges, address, range));)
        g_ptr_array_add(found, jit_table_code(table, range->value));
    g_ptr_array_sort(found, compare_announced);
    unsigned outdated = 0;
    for (unsigned i = 0; i < found->len; i++) {
        const struct jit_code *code = found->pdata[i];
        if (code->inlined ? i == outdated : code->until_ns <= seen_ns)
            outdated = i + 1;
        else if (!code->inlined && code->from_ns && code->from_ns <= seen_ns)
            outdated = i;
    }
    return g_ptr_array_remove_range(found, 0, outdated);
}

static struct symbols_frame frame_of(struct symbols_jit *jit, const struct jit_table *table,
                                     const struct jit_code *code, uint64_t address) {
    struct symbols_frame frame = jit_names_clean(jit->names, code->name);
    const struct jit_line *line = jit_table_line(table, code, address);
    if (line) {
        frame.file = line->file ? symbol_names_keep(jit->names, line->file) : frame.file;
        frame.line = line->line;
    }
    return frame;
}

/* NULL if all the code is one function's. */
static const char *ambiguous_name(struct symbols_jit *jit, const GPtrArray *found) {
    g_autoptr(GPtrArray) rivals = g_ptr_array_new();
    for (unsigned i = 0; i < found->len && rivals->len <= MAX_RIVALS_SHOWN; i++) {
        const struct jit_code *code = found->pdata[i];
        const char *name = code->inlined ? NULL : jit_names_clean(jit->names, code->name).name;
        if (name && !g_ptr_array_find(rivals, name, NULL))
            g_ptr_array_add(rivals, rivals->len < MAX_RIVALS_SHOWN ? (void *)name : "...");
    }
    if (rivals->len < 2)
        return NULL;
    g_ptr_array_add(rivals, NULL);
    g_autofree char *list = g_strjoinv(" or ", (char **)rivals->pdata);
    return symbol_names_keep_printf(jit->names, "%s [ambiguous]", list);
}

static struct symbols_place *describe(struct symbols_jit *jit, const struct jit_table *table, uint64_t address,
                                      uint64_t seen_ns) {
    g_autoptr(GPtrArray) found = find_code(table, address, seen_ns);
    if (found->len == 0)
        return NULL;
    struct symbols_frame frames[1 + MAX_INLINED] = {{0}};
    if ((frames[0].name = frames[0].full_name = ambiguous_name(jit, found)))
        return symbol_names_make_place(frames, 1, true);
    unsigned count = 0;
    for (; count < MIN(found->len, G_N_ELEMENTS(frames)); count++) {
        const struct jit_code *code = found->pdata[count];
        if (count > 0 && !code->inlined)
            break;
        frames[count] = frame_of(jit, table, code, address);
    }
    return symbol_names_make_place(frames, count, true);
}

const struct symbols_place *symbols_jit_lookup(struct symbols_jit *jit, uint64_t address, int64_t first_seen_ns) {
    if (!jit->tables)
        jit->tables = jit_files_read(jit->candidates, jit->sysroot, &jit->process, &jit->problem);
    uint64_t seen_ns = (uint64_t)jit->process.start_monotonic_ns + (uint64_t)first_seen_ns;
    struct symbols_place *place = NULL;
    for (unsigned i = 0; i < jit->tables->len && !place; i++)
        place = describe(jit, &g_array_index(jit->tables, struct jit_table, i), address, seen_ns);
    place = place ?: symbol_names_make_place(&(struct symbols_frame){.name = "[jit]", .full_name = "[jit]"}, 1, false);
    g_ptr_array_add(jit->places, place);
    return place;
}

const char *symbols_jit_problem(struct symbols_jit *jit) {
    if (jit->problem)
        return symbol_names_keep(jit->names, jit->problem);
    if (jit->tables && jit->tables->len > 0)
        return "the JIT did not announce this code";
    return "no perf map or jitdump was found; run node with --perf-basic-prof, java with "
           "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer, "
           "python with -X perf, or julia with ENABLE_JITPROFILING=1";
}

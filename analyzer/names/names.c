#include "analyzer/names/names.h"

#include "analyzer/base/hash.h"
#include "analyzer/base/map.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/symbols/symbols.h"

#include <string.h>

struct module_entry {
    const struct module *module;    /* the key */
    struct symbols_module *symbols; /* as last used */
    const struct rights *rights;
    const char *problem, *loss;
    UT_hash_handle hh;
};

struct function_entry {
    struct function function; /* the key, up to `kind` */
    UT_hash_handle hh;
};

struct location_key {
    const struct function *function;
    const char *file;
    const struct module *module;
    int line, flags;
};

struct location_entry {
    struct location_key key;
    struct location location;
    UT_hash_handle hh;
};

struct names {
    struct symbols *symbols;
    struct module_entry *modules;
    struct function_entry *functions;
    struct location_entry *locations;
    GHashTable *answers; /* struct frame_names, by symbols_place or by location */
    GPtrArray *kept;
};

struct names *names_create(const struct names_options *options) {
    struct names *names = g_new0(struct names, 1);
    names->symbols = symbols_create(
        &(struct symbols_options){.sysroot = options->sysroot, .debug_dirs = (const char *const *)options->debug_dirs});
    names->answers = g_hash_table_new(NULL, NULL);
    names->kept = g_ptr_array_new_with_free_func(g_free);
    return names;
}

void names_destroy(struct names *names) {
    HASH_CLEAR(hh, names->modules);
    MAP_DESTROY(names->functions, g_free);
    MAP_DESTROY(names->locations, g_free);
    g_hash_table_unref(names->answers);
    g_ptr_array_unref(names->kept);
    symbols_destroy(names->symbols);
    g_free(names);
}

const struct function *names_intern_function(struct names *names, const char *name, const char *full_name,
                                             enum function_kind kind) {
    struct function key = {words_intern(name), words_intern(full_name), kind, HASH_COUNT(names->functions)};
    struct function_entry *entry;
    unsigned hash = hash_pair(key.name, key.full_name);
    HASH_FIND_BYHASHVALUE(hh, names->functions, &key, MAP_KEY_BYTES(&key, name, kind), hash, entry);
    if (!entry) {
        entry = g_memdup2(&(struct function_entry){.function = key}, sizeof(*entry));
        HASH_ADD_BYHASHVALUE(hh, names->functions, function, MAP_KEY_BYTES(&key, name, kind), hash, entry);
    }
    return &entry->function;
}

const struct location *names_intern_location(struct names *names, const struct location *location) {
    struct location_key key = {location->function, location->file ? words_intern(location->file) : NULL,
                               location->module, location->line, location->inlined + 2 * location->is_python};
    struct location_entry *entry;
    unsigned hash = hash_pair(key.function, key.file) ^ hash_pair(key.module, GINT_TO_POINTER(key.line));
    HASH_FIND_BYHASHVALUE(hh, names->locations, &key, sizeof(key), hash, entry);
    if (!entry) {
        entry = g_memdup2(&(struct location_entry){.key = key, .location = *location}, sizeof(*entry));
        entry->location.file = key.file;
        entry->location.id = HASH_COUNT(names->locations);
        HASH_ADD_BYHASHVALUE(hh, names->locations, key, sizeof(key), hash, entry);
    }
    return &entry->location;
}

const struct frame_names *names_keep(struct names *names, const struct location *const *locations, size_t count) {
    struct frame_names *kept = g_malloc(sizeof(*kept) + count * sizeof(void *));
    kept->is_folded = false;
    kept->count = count;
    memcpy(kept->locations, locations, count * sizeof(void *));
    g_ptr_array_add(names->kept, kept);
    return kept;
}

static struct module_entry *find_module(struct names *names, const struct module *module) {
    struct module_entry *entry;
    HASH_FIND_PTR(names->modules, &module, entry);
    if (entry)
        return entry;
    entry = g_new0(struct module_entry, 1);
    entry->module = module;
    HASH_ADD_PTR(names->modules, module, entry);
    g_ptr_array_add(names->kept, entry);
    return entry;
}

static struct symbols_module *find_symbols(struct names *names, const struct process *process,
                                           const struct module *module) {
    struct module_entry *entry = find_module(names, module);
    if (!entry->symbols || entry->rights != process->rights)
        entry->symbols =
            symbols_module(names->symbols, &(struct symbols_identity){module->path, module->build_id, module->size,
                                                                      module->mtime_ns, process->rights});
    entry->rights = process->rights;
    return entry->symbols;
}

const char *names_module_problem(struct names *names, const struct module *module) {
    return find_module(names, module)->problem;
}

void names_set_problem(struct names *names, const struct module *module, const char *problem) {
    find_module(names, module)->problem = words_intern(problem);
}

const char *names_module_loss(struct names *names, const struct module *module) {
    struct module_entry *entry = find_module(names, module);
    const char *loss = entry->symbols ? symbols_module_loss(entry->symbols) : NULL;
    return entry->loss ?: loss ? words_intern(loss) : NULL;
}

void names_set_loss(struct names *names, const struct module *module, const char *loss) {
    find_module(names, module)->loss = words_intern(loss);
}

static const struct frame_names *name_once(struct names *names, const char *name, enum function_kind kind) {
    const struct location *location =
        names_intern_location(names, &(struct location){.function = names_intern_function(names, name, name, kind)});
    const struct frame_names *answer = g_hash_table_lookup(names->answers, location);
    if (!answer) {
        answer = names_keep(names, &location, 1);
        g_hash_table_insert(names->answers, (void *)location, (void *)answer);
    }
    return answer;
}

static const struct frame_names *name_place(struct names *names, const struct symbols_place *place,
                                            const struct module *module) {
    const struct frame_names *answer = g_hash_table_lookup(names->answers, place);
    if (answer)
        return answer;
    progress_show("Naming frames", g_hash_table_size(names->answers), 0);
    g_autofree const struct location **locations = g_new(const struct location *, place->count);
    for (unsigned i = 0; i < place->count; i++) {
        const struct symbols_frame *frame = &place->frames[i];
        const struct function *function = names_intern_function(names, frame->name, frame->full_name,
                                                                place->named ? FUNCTION_NAMED : FUNCTION_UNNAMED);
        locations[i] = names_intern_location(
            names, &(struct location){function, frame->file, (int)MIN(frame->line, INT_MAX), i > 0, module, 0,
                                      i ? 0 : (int64_t)MIN(place->code_bytes, INT_MAX), false});
    }
    answer = names_keep(names, locations, place->count);
    ((struct frame_names *)answer)->is_folded = place->is_folded;
    g_hash_table_insert(names->answers, (void *)place, (void *)answer);
    return answer;
}

static struct symbols_jit *find_jit(struct names *names, const struct process *process) {
    if (process->name_cache->jit)
        return process->name_cache->jit;
    const json_t *list = json_object_get(process->source, "jit_files");
    g_autofree const char **files = g_new0(const char *, json_array_size(list) + 1);
    for (size_t i = 0; i < json_array_size(list); i++)
        files[i] = json_string_value(json_array_get(list, i));
    bool has_ended = g_str_equal(process->ending.kind, "exit") || g_str_equal(process->ending.kind, "signal");
    process->name_cache->jit =
        symbols_jit(names->symbols, &(struct symbols_process){.pid = process->pid,
                                                              .start_unix_ns = process->start_unix_ns,
                                                              .start_monotonic_ns = process->start_monotonic_ns,
                                                              .duration_ns = process->duration_ns,
                                                              .has_ended = has_ended,
                                                              .jit_files = files,
                                                              .profile_folder = process->folder,
                                                              .rights = process->rights});
    return process->name_cache->jit;
}

/* Saved names stand, unless debug files that have turned up since can say more. */
static const struct frame_names *name_code(struct names *names, const struct process *process,
                                           const struct frame *frame) {
    const struct location *saved = frame->saved_names ? frame->saved_names->locations[0] : NULL;
    if (saved && (saved->file || !frame->module))
        return frame->saved_names;
    struct module_entry *entry = find_module(names, frame->module);
    const struct symbols_place *place =
        frame->module ? symbols_lookup(find_symbols(names, process, frame->module), frame->address)
                      : symbols_jit_lookup(find_jit(names, process), frame->address, frame->first_seen_ns);
    if (saved && !(place->named && (place->frames[0].file || saved->function->kind == FUNCTION_UNNAMED)))
        return frame->saved_names;
    if (!place->named && !entry->problem)
        entry->problem = words_intern(frame->module ? symbols_module_problem(entry->symbols)
                                                    : symbols_jit_problem(process->name_cache->jit));
    return name_place(names, place, frame->module);
}

const struct frame_names *names_if_known(const struct process *process, int32_t frame) {
    const struct name_cache *cache = process->name_cache;
    return process->frames[frame].python_names ?: (size_t)frame < cache->count ? cache->frames[frame] : NULL;
}

static const struct frame_names *remember(const struct process *process, int32_t frame,
                                          const struct frame_names *found) {
    if ((size_t)frame < process->name_cache->count)
        process->name_cache->frames[frame] = found;
    return found;
}

const struct frame_names *names_of_frame(struct names *names, const struct process *process, int32_t index) {
    const struct frame *frame = &process->frames[index];
    const struct frame_names *known = names_if_known(process, index);
    if (known)
        return known;
    if (!frame->label)
        return remember(process, index, name_code(names, process, frame));
    enum function_kind kind = frame->label[0] == '[' ? FUNCTION_MARKER : FUNCTION_CALL;
    return remember(process, index, name_once(names, frame->label, kind));
}

const struct frame_names *names_of_stack(struct names *names, const struct process *process, int32_t index) {
    const struct stack *stack = &process->stacks[index];
    const struct frame_names *own = names_of_frame(names, process, stack->frame);
    const struct frame_names *saved =
        process->unfolded ? g_hash_table_lookup(process->unfolded, GINT_TO_POINTER(index)) : NULL;
    const struct frame *frame = &process->frames[stack->frame];
    const struct frame *caller = stack->parent == NONE ? NULL : &process->frames[process->stacks[stack->parent].frame];
    if (saved || !own->is_folded || !caller || !caller->module)
        return saved ?: own;
    const struct symbols_place *place = symbols_unfold(find_symbols(names, process, frame->module), frame->address,
                                                       find_symbols(names, process, caller->module), caller->address);
    return place ? name_place(names, place, frame->module) : own;
}

static void add_alias(const char *name, void *aliases) {
    g_ptr_array_add(aliases, (void *)words_intern(name));
}

GPtrArray *names_aliases(struct names *names, const struct process *process, int32_t index) {
    const struct frame *frame = &process->frames[index];
    GPtrArray *aliases = g_ptr_array_new();
    struct symbols_module *module =
        frame->module && !frame->python_names ? find_symbols(names, process, frame->module) : NULL;
    if (module && !symbols_lookup(module, frame->address)->is_folded)
        symbols_each_alias(module, frame->address, add_alias, aliases);
    return aliases;
}

const struct frame_names *names_of_data(struct names *names, const struct process *process, int32_t index) {
    const struct frame *frame = &process->frames[index];
    if (names_if_known(process, index) || !frame->module)
        return names_of_frame(names, process, index);
    const struct function *saved = frame->saved_names ? frame->saved_names->locations[0]->function : NULL;
    if (saved && saved->kind == FUNCTION_NAMED)
        return remember(process, index, frame->saved_names);
    const char *name = symbols_lookup_data(find_symbols(names, process, frame->module), frame->address);
    g_autofree char *unnamed = g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", frame->module->name, frame->address);
    return remember(process, index,
                    name_once(names, name, g_str_equal(name, unnamed) ? FUNCTION_UNNAMED : FUNCTION_NAMED));
}

const char *names_without_templates(const struct function *function) {
    const char *name = function->name;
    g_autoptr(GString) result = g_string_new(NULL);
    int depth = 0;
    for (const char *at = name; *at; at++) {
        bool opens = *at == '<' && (depth || (at > name && g_ascii_isalnum(at[-1]))) &&
                     (depth || !g_str_has_suffix(result->str + result->len - MIN(result->len, 8), "operator"));
        if (opens && depth++ == 0)
            g_string_append(result, "<...>");
        else if (!depth)
            g_string_append_c(result, *at);
        else if (*at == '>' && at[-1] != '-')
            depth--;
    }
    return words_intern_exact(depth ? name : result->str);
}

const char *names_lasting(const struct location *location) {
    if (location->function->kind != FUNCTION_UNNAMED)
        return location->function->name;
    const char *module = location->module ? location->module->name : "jit";
    const char *version = strstr(module, ".so.");
    int length = (int)(version ? (size_t)(version - module) + strlen(".so") : strlen(module));
    g_autofree char *name = g_strdup_printf("[%.*s]", length, module);
    return words_intern_exact(name);
}

#include "analyzer/symbols/symbols.h"

#include "analyzer/symbols/jit.h"
#include "analyzer/symbols/module.h"

#include <inttypes.h>

struct symbols {
    struct locator locator;
    struct symbol_names names;
    GHashTable *modules; /* by identity, as text */
    GPtrArray *jits;
};

struct symbols *symbols_create(const struct symbols_options *options) {
    struct symbols *symbols = g_new(struct symbols, 1);
    locator_init(&symbols->locator, options);
    symbol_names_init(&symbols->names);
    symbols->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)module_destroy);
    symbols->jits = g_ptr_array_new_with_free_func((GDestroyNotify)jit_destroy);
    return symbols;
}

void symbols_destroy(struct symbols *symbols) {
    if (!symbols)
        return;
    g_ptr_array_unref(symbols->jits);
    g_hash_table_destroy(symbols->modules);
    symbol_names_deinit(&symbols->names);
    locator_deinit(&symbols->locator);
    g_free(symbols);
}

struct symbols_module *symbols_module(struct symbols *symbols, const struct symbols_identity *identity) {
    bool has_id = *identity->build_id;
    g_autofree char *key =
        g_strdup_printf("%p %s %" PRId64 ":%" PRId64 " %s", (const void *)identity->rights, identity->build_id,
                        has_id ? 0 : identity->size, has_id ? 0 : identity->mtime_ns, identity->path);
    struct symbols_module *module = g_hash_table_lookup(symbols->modules, key);
    if (!module) {
        module = module_create(identity, &symbols->locator, &symbols->names);
        g_hash_table_insert(symbols->modules, g_steal_pointer(&key), module);
    }
    return module;
}

struct symbols_jit *symbols_jit(struct symbols *symbols, const struct symbols_process *process) {
    struct symbols_jit *jit = jit_create(process, &symbols->locator, &symbols->names);
    g_ptr_array_add(symbols->jits, jit);
    return jit;
}

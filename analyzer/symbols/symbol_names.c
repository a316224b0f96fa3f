#include "analyzer/symbols/symbol_names.h"

#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares it again */
#include <libiberty/demangle.h>

void symbol_names_init(struct symbol_names *names) {
    names->strings = g_string_chunk_new(1 << 16);
    names->by_symbol = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

void symbol_names_deinit(struct symbol_names *names) {
    g_hash_table_destroy(names->by_symbol);
    g_string_chunk_free(names->strings);
}

const char *symbol_names_keep(struct symbol_names *names, const char *string) {
    g_autofree char *valid = g_utf8_make_valid(string, -1);
    return g_string_chunk_insert_const(names->strings, valid);
}

const char *symbol_names_keep_printf(struct symbol_names *names, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *string = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return symbol_names_keep(names, string);
}

/* Only known suffixes go, since a dot is part of the name in Go and Fortran. */
static void cut_compiler_suffixes(char *symbol) {
    static const char *const suffixes[] = {"cold", "part",  "isra",        "constprop", "lto_priv", "localalias",
                                           "llvm", "clone", "specialized", "__uniq",    "_omp_fn",  NULL};
    for (char *dot = strrchr(symbol, '.'); dot && dot != symbol; dot = strrchr(symbol, '.')) {
        if (dot[1 + strspn(dot + 1, "0123456789")] && !g_strv_contains(suffixes, dot + 1))
            break;
        *dot = '\0';
    }
}

static const char *past_parameters(const char *cursor) {
    for (int depth = 0; *cursor;) {
        depth += (*cursor == '(') - (*cursor == ')');
        cursor++;
        if (depth == 0)
            break;
    }
    return g_str_has_prefix(cursor, " const") ? cursor + strlen(" const") : cursor;
}

/* The demangler leaves ABI tags in, and the parameters of lambdas, thunks and enclosing functions. */
static void cut_inner_parameters(char *name) {
    char *out = name;
    int template_depth = 0;
    for (const char *in = name; *in;) {
        size_t keep = 1;
        if (*in == 'o' && g_str_has_prefix(in, "operator") && (in == name || in[-1] == ':' || in[-1] == ' ')) {
            keep = strlen("operator");
            keep += g_str_has_prefix(in + keep, "()") ? 2 : strspn(in + keep, "<>=-");
        } else if (*in == '[' && g_str_has_prefix(in, "[abi:") && strchr(in, ']')) {
            in = strchr(in, ']') + 1;
            continue;
        } else if (*in == '(' && template_depth == 0 && !g_str_has_prefix(in, "(anonymous namespace)")) {
            in = past_parameters(in);
            continue;
        } else {
            template_depth += (*in == '<') - (*in == '>');
        }
        while (keep--)
            *out++ = *in++;
    }
    *out = '\0';
}

static struct symbols_frame demangle(struct symbol_names *names, const char *symbol) {
    g_autofree char *unversioned = g_strndup(symbol, strcspn(symbol, "@") ?: strlen(symbol));
    g_autofree char *bare = g_strdup(unversioned);
    cut_compiler_suffixes(bare);
    /* Rust first: its older mangling is also valid C++. */
    g_autofree char *name = rust_demangle(bare, DMGL_NO_OPTS);
    g_autofree char *full_name = NULL;
    if (name) {
        full_name = rust_demangle(bare, DMGL_VERBOSE);
    } else if ((name = cplus_demangle_v3(bare, DMGL_ANSI))) {
        cut_inner_parameters(name);
        full_name = cplus_demangle_v3(unversioned, DMGL_ANSI | DMGL_PARAMS);
    }
    return (struct symbols_frame){.name = symbol_names_keep(names, name ?: bare),
                                  .full_name = symbol_names_keep(names, full_name ?: name ?: unversioned)};
}

struct symbols_frame symbol_names_of_symbol(struct symbol_names *names, const char *symbol) {
    struct symbols_frame *frame = g_hash_table_lookup(names->by_symbol, symbol);
    if (!frame) {
        frame = g_new(struct symbols_frame, 1);
        *frame = demangle(names, symbol);
        g_hash_table_insert(names->by_symbol, g_string_chunk_insert(names->strings, symbol), frame);
    }
    return *frame;
}

struct symbols_place *symbol_names_make_place(const struct symbols_frame *frames, unsigned count, bool named) {
    struct symbols_place *place = g_malloc(sizeof(*place) + count * sizeof(*frames));
    *place = (struct symbols_place){.named = named, .count = count};
    memcpy(place->frames, frames, count * sizeof(*frames));
    return place;
}

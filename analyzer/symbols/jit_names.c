#include "analyzer/symbols/jit_names.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_MATCHED_BYTES = 4096 };

/* The first pattern that matches gives the name and, in groups of those names, `file` and `line`. */
static const struct {
    const char *pattern;
    const char *name;
} runtimes[] = {
    /* V8: "JS:*get size /app/list.js:12:9". The signs say which tier compiled it. Names and paths may hold spaces. */
    {"^(?:JS|LazyCompile|Function|InterpretedFunction|Script|Eval):[~^+*]?'* "
     "(?:file://)?(?<file>.*?):(?<line>\\d+)(?::\\d+)?$",
     NULL},
    {"^(?:JS|LazyCompile|Function|InterpretedFunction):(?:[~^+*]'*)?(?<name>.+?) "
     "(?:file://)?(?<file>/.*?|\\S*?):(?<line>\\d+)(?::\\d+)?$",
     "\\g<name>"},
    {"^(?:JS|LazyCompile|Function|InterpretedFunction):(?:[~^+*]'*)?(?<name>.+?)(?:-\\d+-(?:liftoff|turbofan))? *$",
     "\\g<name>"},
    /* As the same code is called in node's own symbols. */
    {"^Builtin:(?<name>\\w+)$", "Builtins_\\g<name>"},
    /* Julia: "julia_solve_1234", and "jfptr_solve_1235" for the entry that unboxes its arguments. */
    {"^(?:julia|japi[13])_(?<name>.+)_\\d+(?:\\.\\d+)?$", "\\g<name>"},
    {"^(?:jfptr|jlcapi)_(?<name>.+?)(?:_\\d+){1,2}(?:\\.\\d+)?$", "\\g<name> [entry]"},
    /* CPython: "py::Parser.feed:/app/parser.py". */
    {"^py::(?<name>[^:]+):(?<file>.*)$", "\\g<name>"},
    /* HotSpot: "int app.Cache.put(java.lang.String, int)". */
    {"^[\\w.$/\\[\\]]+ (?<name>[^ (]+\\.[^ (]+)\\(.*\\)$", "\\g<name>"},
    /* JVMTI agents: "Lapp/Cache;put(Ljava/lang/String;I)I". */
    {"^L(?<class>[^;]+);\\.?(?<name>[^(]+)\\(.*\\)", "\\g<class>.\\g<name>"},
};

static GRegex *pattern_of(size_t runtime) {
    static GRegex *compiled[G_N_ELEMENTS(runtimes)];
    if (!compiled[runtime])
        compiled[runtime] = g_regex_new(runtimes[runtime].pattern, 0, 0, NULL);
    return compiled[runtime];
}

static struct symbols_frame frame_of_match(struct symbol_names *names, size_t runtime, const GMatchInfo *match) {
    g_autofree char *file = g_match_info_fetch_named(match, "file");
    g_autofree char *line = g_match_info_fetch_named(match, "line");
    struct symbols_frame frame = {.file = file && *file ? symbol_names_keep(names, file) : NULL,
                                  .line = line ? (unsigned)strtoul(line, NULL, 10) : 0};
    if (runtimes[runtime].name) {
        g_autofree char *name = g_match_info_expand_references(match, runtimes[runtime].name, NULL);
        if (strstr(runtimes[runtime].name, "class"))
            g_strdelimit(name, "/", '.');
        frame.name = symbol_names_keep(names, name);
    } else {
        g_autofree char *base_name = g_path_get_basename(frame.file ?: "?");
        frame.name = symbol_names_keep_printf(names, "[anonymous %s:%u]", base_name, frame.line);
    }
    /* A signature tells overloads apart; a tier sign or a serial number would only split one function. */
    const char *announced = g_match_info_get_string(match);
    frame.full_name = !file && strchr(announced, '(') ? announced : frame.name;
    return frame;
}

struct symbols_frame jit_names_clean(struct symbol_names *names, const char *announced) {
    announced = symbol_names_keep(names, announced);
    if (g_str_has_prefix(announced, "_Z") || g_str_has_prefix(announced, "_R"))
        return symbol_names_of_symbol(names, announced);
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes) && strlen(announced) < MAX_MATCHED_BYTES; i++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(pattern_of(i), announced, 0, &match))
            return frame_of_match(names, i, match);
    }
    return (struct symbols_frame){.name = announced, .full_name = announced};
}

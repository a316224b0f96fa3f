#include "analyzer/names/python.h"

#include <string.h>

#define PACKAGES "/(site|dist)-packages/"

static bool matches(GRegex **regex, const char *pattern, const char *text) {
    *regex = *regex ?: g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return text && g_regex_match(*regex, text, 0, NULL);
}

bool python_is_in(const struct profile *profile) {
    PROCESSES_EACH (profile, process)
        if (process->python.has_frames)
            return true;
    return false;
}

bool python_is_interpreter(const struct profile *profile, const struct module *module, bool alone) {
    static GRegex *names;
    return module && g_hash_table_contains(profile->interpreters, module) &&
           (!alone || matches(&names, "^(lib)?python", module->name));
}

/* With -X perf, each function has a stub that is called like it. */
bool python_is_inside(const struct profile *profile, const struct location *location) {
    static GRegex *functions, *files, *scripts;
    const char *name = location->function->name;
    if (!location->module)
        return g_hash_table_size(profile->interpreters) && !location->is_python &&
               matches(&scripts, "\\.py$|^<", location->file);
    return python_is_interpreter(profile, location->module, true) ||
           (python_is_interpreter(profile, location->module, false) &&
            (matches(&functions,
                     "^_?Py|^(py(main|run)|builtin|slot|cfunction|method|object|gen|list|dict|run)_|_gil$|vectorcall",
                     name) ||
             matches(&files, "/(Include|Modules|Objects|Parser|Python)/", location->file)));
}

/* The standard library makes functions from strings too, but not modules. A script in bin/ only starts a package. */
enum python_rank python_rank_of(const struct location *location) {
    static GRegex *packages, *standard;
    if (matches(&packages, PACKAGES "|^/(usr|opt)/.*bin/[^/]+$|env[^/]*/bin/[^/]+$", location->file))
        return RANK_INSTALLED;
    bool is_generated =
        g_str_equal(location->file, "<string>") && g_str_has_prefix(location->function->name, "__create_fn__");
    return is_generated || matches(&standard, "/lib(64)?/python3[.\\d]+/|^<frozen |^<shim|^__init__$", location->file)
               ? RANK_STANDARD
               : RANK_OWN;
}

bool python_is_installed(const struct process *process, const struct module *module) {
    static GRegex *system;
    g_autofree char *folder = g_path_get_dirname(process->python.module ? process->python.module->path : "/");
    g_autofree char *beside = g_canonicalize_filename("../lib", folder), *libraries = g_strconcat(beside, "/", NULL);
    g_autofree char *path = g_canonicalize_filename(module->path, "/");
    return matches(&system, "^/(usr/)?lib(32|64|exec)?/|" PACKAGES, path) || g_str_has_prefix(path, libraries);
}

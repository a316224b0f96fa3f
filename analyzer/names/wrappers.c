#include "analyzer/names/wrappers.h"

#include <string.h>

/* Prefixes are listed, not guessed: `do_malloc` or `test_realloc` may well be the culprit. */
static const char function_pattern[] =
    "^<?(std|__gnu_cxx|__cxxabiv1)::|^(__gthread_|__libcpp_|__rust_|__rdl_|__rg_|_start$)|(^|::)operator new\\b"
    "|(^|::)_*([a-z]|ztry|(safe|checked|must|try|s|g|g_try|av|apr|ngx|uv_|je|tc|mi|sqlite3|CRYPTO|OPENSSL)_|ruby_x)?"
    "((m|c|z|re)alloc[0z]?(_?array|_n|_usable|64)?(_internal)?|strn?dup|memdup[2z]?)$"
    "|(^|::)(_?Py|sqlite3)\\w*(M|C|Re)alloc\\w*$"
    "|(Mutex|Cond(ition)?Var(iable)?|Semaphore|SpinLock|RWLock)::(Timed|Read|Write)?(([Uu]n)?[Ll]ock|[Ww]ait)\\w*$"
    "|(^|::)(\\w*(?:Mutex|Lock|CondVar))::~?\\g{-1}$"
    "|^(uv|g|apr_thread)_(mutex|cond|sem|rwlock)_";

/* These are ordinary namespaces in C++. */
static const char rust_pattern[] = "^<?(core|alloc|hashbrown)::|^<.* as (core|alloc|std)::(alloc|slice|vec|string)::";

static const char header_pattern[] = "^/usr/include/(c\\+\\+|(\\w+-linux-gnu/)?bits)/";

static const char module_pattern[] =
    "^(ld-linux.*|lib(c|m|pthread|gcc_s|stdc\\+\\+|c\\+\\+|c\\+\\+abi|jemalloc|tcmalloc\\w*|mimalloc))\\.so";

static const char library_pattern[] =
    "^<?(absl|tbb|oneapi::tbb|boost|folly|parking_lot\\w*|lock_api|crossbeam\\w*)::|^AbslInternal"
    "|^<(&|\\[|(str|T|I|char|[iu]\\d+|usize) as "
    ")|(^|::)(m|u|nano)sleep(_\\w+)?$|(^|::)sleep_?(ms|us|ns|for|until|millis)$";

static const char library_file_pattern[] =
    "^/(rustc/\\w+|usr/src/rustc-[\\d.]+|build/rustc-[^/]+/rustc-[^/]+)/library/";

static const char library_module_pattern[] = "^(linux-vdso|\\[vdso|lib(absl_\\w+|tbb\\w*|boost_thread|std-\\w+)\\.so)";

enum { MOST_ANSWERS = 1 << 14 }; /* a server meets new names for ever */

/* Many locations share a file or a module, and each match allocates. */
struct matcher {
    GRegex *regex;
    GHashTable *answers;
};

static bool matches(struct matcher *matcher, const char *pattern, const char *text) {
    if (!matcher->regex)
        *matcher = (struct matcher){g_regex_new(pattern, 0, 0, NULL),
                                    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (g_hash_table_size(matcher->answers) >= MOST_ANSWERS)
        g_hash_table_remove_all(matcher->answers);
    void *answer;
    if (!g_hash_table_lookup_extended(matcher->answers, text, NULL, &answer))
        g_hash_table_insert(matcher->answers, g_strdup(text),
                            answer = GINT_TO_POINTER(g_regex_match(matcher->regex, text, 0, NULL)));
    return answer;
}

bool wrappers_include_module(const struct module *module) {
    static struct matcher modules;
    return module && matches(&modules, module_pattern, module->name);
}

bool wrappers_include(const struct location *location) {
    static struct matcher functions, rust, headers;
    const char *name = location->function->name, *file = location->file;
    if (wrappers_include_module(location->module) || (file && matches(&headers, header_pattern, file)))
        return true;
    if ((!file || g_str_has_suffix(file, ".rs")) && matches(&rust, rust_pattern, name))
        return true;
    return location->function->kind == FUNCTION_NAMED && matches(&functions, function_pattern, name);
}

bool wrappers_include_library(const struct location *location) {
    static struct matcher functions, files, modules;
    return matches(&functions, library_pattern, location->function->name) ||
           (location->file && matches(&files, library_file_pattern, location->file)) ||
           (location->module && matches(&modules, library_module_pattern, location->module->name));
}

#include "analyzer/base/error.h"

#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"

#include <stdio.h>

bool error_set(GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(g_quark_from_static_string("analyzer"), 0, format, arguments));
    va_end(arguments);
    return false;
}

void error_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = words_printable(message);
    progress_clear();
    fprintf(stderr, "analyzer: %s\n", printable);
}

bool error_set_unknown(GError **error, const char *what, const char *word, const char *const *names) {
    const char *nearest = words_nearest(word, names);
    if (nearest)
        return error_set(error, "unknown %s '%s'; did you mean '%s'?", what, word, nearest);
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    return error_set(error, "unknown %s '%s'; choose from %s", what, word, all);
}

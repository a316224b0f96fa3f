/* Text for people. */
#pragma once

#include <glib.h>

/* A copy that is valid UTF-8, with control and text-direction characters spelt out as \n, \x1b or \u202e. */
char *words_printable(const char *text);

/* The same, interned: equal texts are one pointer, valid until the program ends. */
const char *words_intern(const char *text);

/* Interned as it is. NULL stays NULL. */
const char *words_intern_exact(const char *text);

/* The one of the NULL-terminated `names` that `word` may be a slip for, or NULL. */
const char *words_nearest(const char *word, const char *const *names);

/* Columns that printable text takes on a terminal. */
int words_width(const char *text);

/* A copy of at most `width` columns, with "..." in place of the middle. */
char *words_shorten(const char *text, int width);

/* The part of a path after its last slash. */
const char *words_base_name(const char *path);

/* "a", "a and b", "a, b and c"; past `limit` items, "a, b and 3 more". */
char *words_list(const GPtrArray *items, unsigned limit);

/* Appends a word to a command line, quoted for a shell if it needs to be. */
void words_append_quoted(GString *line, const char *word);

static inline const char *words_plural(gint64 count) {
    return count == 1 ? "" : "s";
}

/* Frees all interned text. No profile or view may be left. */
void words_forget(void);

#include "analyzer/base/words.h"

#include <stdbool.h>
#include <string.h>

static bool is_unprintable(gunichar c) {
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069) || c == 0xfffe ||
           c == 0xffff;
}

static bool is_plain_ascii(const char *text) {
    while (g_ascii_isprint(*text))
        text++;
    return !*text;
}

char *words_printable(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *result = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (!is_unprintable(c))
            g_string_append_unichar(result, c);
        else if (c == '\n' || c == '\t')
            g_string_append(result, c == '\n' ? "\\n" : "\\t");
        else
            g_string_append_printf(result, c < 0x100 ? "\\x%02x" : "\\u%04x", c);
    }
    return g_string_free(result, FALSE);
}

/* Not g_intern_string, whose table is copied and leaked each time that it grows by a fixed step. */
static GStringChunk *texts;

void words_forget(void) {
    g_clear_pointer(&texts, g_string_chunk_free);
}

const char *words_intern_exact(const char *text) {
    texts = texts ?: g_string_chunk_new(1 << 16);
    return text ? g_string_chunk_insert_const(texts, text) : NULL;
}

const char *words_intern(const char *text) {
    if (is_plain_ascii(text))
        return words_intern_exact(text);
    g_autofree char *printable = words_printable(text);
    return words_intern_exact(printable);
}

static size_t edit_distance(const char *word, const char *name) {
    size_t length = strlen(name);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *word; word++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (g_ascii_tolower(*word) != name[i - 1]);
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

const char *words_nearest(const char *word, const char *const *names) {
    const char *nearest = NULL;
    size_t least = strlen(word) / 3 + 2;
    for (; *names; names++) {
        bool is_stem = g_str_has_prefix(*names, word) && (*names)[strlen(word)] == '-';
        size_t distance = is_stem && strlen(word) > 2 ? 1 : edit_distance(word, *names);
        if (distance < least) {
            least = distance;
            nearest = *names;
        }
    }
    return nearest;
}

static int width_at(const char *at) {
    gunichar c = g_utf8_get_char(at);
    return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

int words_width(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += width_at(text);
    return width;
}

char *words_shorten(const char *text, int width) {
    if (words_width(text) <= width)
        return g_strdup(text);
    int room = MAX(width - 3, 0), used = 0;
    const char *head = text, *tail = text + strlen(text);
    for (; used + width_at(head) <= room * 2 / 5; head = g_utf8_next_char(head))
        used += width_at(head);
    while (tail > head && used + width_at(g_utf8_prev_char(tail)) <= room) {
        tail = g_utf8_prev_char(tail);
        used += width_at(tail);
    }
    return g_strdup_printf("%.*s...%s", (int)(head - text), text, tail);
}

const char *words_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *words_list(const GPtrArray *items, unsigned limit) {
    GString *list = g_string_new(NULL);
    unsigned shown = MIN(items->len, limit);
    for (unsigned i = 0; i < shown; i++) {
        if (i > 0)
            g_string_append(list, i + 1 == items->len ? " and " : ", ");
        g_string_append(list, items->pdata[i]);
    }
    if (shown < items->len)
        g_string_append_printf(list, " and %u more", items->len - shown);
    return g_string_free(list, FALSE);
}

void words_append_quoted(GString *line, const char *word) {
    g_autofree char *quoted = g_shell_quote(word);
    bool plain = *word && !word[strspn(word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+,-./:=@_")];
    g_string_append_printf(line, "%s%s", line->len ? " " : "", plain ? word : quoted);
}

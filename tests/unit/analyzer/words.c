#include "analyzer/base/words.h"

#include "tests/unit/unit.h"

static void assert_made(char *made, const char *expected) {
    assert_string_equal(made, expected);
    g_free(made);
}

TEST(control_characters_are_spelt_out) {
    assert_made(words_printable("a\033[2J\n\t\r"), "a\\x1b[2J\\n\\t\\x0d");
    assert_made(words_printable("\xc2\x9b"), "\\x9b");
    assert_made(words_printable("\xe2\x80\xa8"), "\\u2028");
    assert_made(words_printable("half \xe6\x97"), "half \uFFFD\uFFFD");
    assert_made(words_printable("日本 é"), "日本 é");
}

TEST(equal_texts_are_one_pointer) {
    assert_ptr_equal(words_intern("a\n"), words_intern("a\\n"));
}

TEST(shortening_keeps_both_ends_and_whole_characters) {
    assert_made(words_shorten("abcdefghij", 10), "abcdefghij");
    assert_made(words_shorten("abcdefghijk", 8), "ab...ijk");
    for (int width = 3; width < 20; width++) {
        g_autofree char *text = words_shorten("日本語のスレッド名前です", width);
        assert_true(g_utf8_validate(text, -1, NULL));
        assert_between(words_width(text), width - 1, width);
    }
}

TEST(slips_find_their_word) {
    static const char *const names[] = {"peak-bytes", "leak-bytes", "cpu", NULL};
    assert_string_equal(words_nearest("Peak_bytes", names), "peak-bytes");
    assert_null(words_nearest("memory", names));
}

TEST(lists_read_as_prose) {
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    g_ptr_array_add(items, "a");
    assert_made(words_list(items, 3), "a");
    g_ptr_array_add(items, "b");
    g_ptr_array_add(items, "c");
    assert_made(words_list(items, 3), "a, b and c");
    assert_made(words_list(items, 1), "a and 2 more");
}

TEST(words_are_quoted_only_when_a_shell_needs_it) {
    GString *line = g_string_new(NULL);
    words_append_quoted(line, "./a-b=1");
    words_append_quoted(line, "");
    words_append_quoted(line, "x $y");
    assert_made(g_string_free(line, FALSE), "./a-b=1 '' 'x $y'");
}

UNIT_MAIN(UNIT(control_characters_are_spelt_out), UNIT(equal_texts_are_one_pointer),
          UNIT(shortening_keeps_both_ends_and_whole_characters), UNIT(slips_find_their_word), UNIT(lists_read_as_prose),
          UNIT(words_are_quoted_only_when_a_shell_needs_it))

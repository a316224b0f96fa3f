/* The library's own JSON writer, judged by jansson. */
#include "common/json_writer.h"

#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>

static struct json_writer writer;

static void begin_array(void) {
    json_writer_init(&writer, memfd_create("json", 0), NULL);
    json_writer_open(&writer, NULL, '[');
}

static json_t *end_array(void) {
    json_writer_close(&writer, ']');
    assert_int_equal(json_writer_finish(&writer), 0);
    lseek(writer.fd, 0, SEEK_SET);
    FILE *file = fdopen(writer.fd, "r");
    json_error_t error;
    json_t *array = json_loadf(file, 0, &error);
    assert_int_equal(fclose(file), 0);
    if (!array)
        fail_msg("%s", error.text);
    return array;
}

TEST(numbers_of_every_length_read_back) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(int64_t));
    g_array_append_vals(numbers, (int64_t[]){INT64_MAX, INT64_MIN}, 2);
    for (uint64_t power = 1; power <= INT64_MAX; power *= 10)
        g_array_append_vals(numbers, (int64_t[]){(int64_t)power, (int64_t)power - 1, -(int64_t)power}, 3);
    for (int i = 0; i < 100000; i++) {
        int64_t number = (int64_t)((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> (i % 64);
        g_array_append_val(numbers, number);
    }
    begin_array();
    for (unsigned i = 0; i < numbers->len; i++) {
        json_writer_number(&writer, NULL, g_array_index(numbers, int64_t, i));
        JSON_WRITER_ROW(&writer, i, g_array_index(numbers, int64_t, i));
    }
    json_t *array = end_array();
    for (size_t i = 0; i < numbers->len; i++) {
        int64_t number = g_array_index(numbers, int64_t, i);
        assert_int_equal(json_integer_value(json_array_get(array, 2 * i)), number);
        assert_int_equal(json_integer_value(json_array_get(json_array_get(array, 2 * i + 1), 1)), number);
    }
    json_decref(array);
}

TEST(any_bytes_become_the_text_that_glib_makes_of_them) {
    static const char pieces[] = "a\"\\\n\x01\x7f\x80\xbf\xc0\xc3\xe0\xa0\xed\xef\xf0\x90\xf4\xf5\xff";
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GPtrArray) expected = g_ptr_array_new_with_free_func(g_free);
    begin_array();
    for (int i = 0; i < 20000; i++) {
        char bytes[6];
        for (size_t at = 0; at < sizeof(bytes); at++)
            bytes[at] = pieces[g_rand_int_range(random, 0, sizeof(pieces))];
        json_writer_bytes(&writer, NULL, bytes, sizeof(bytes));
        g_ptr_array_add(expected, g_utf8_make_valid(bytes, sizeof(bytes)));
    }
    json_t *array = end_array();
    for (unsigned i = 0; i < expected->len; i++)
        assert_string_equal(json_string_value(json_array_get(array, i)), expected->pdata[i]);
    json_decref(array);
}

TEST(a_failed_write_is_reported) {
    json_writer_init(&writer, open("/dev/full", O_WRONLY), NULL);
    json_writer_string(&writer, NULL, "text");
    assert_int_equal(json_writer_finish(&writer), -ENOSPC);
    close(writer.fd);
}

UNIT_MAIN(UNIT(numbers_of_every_length_read_back), UNIT(any_bytes_become_the_text_that_glib_makes_of_them),
          UNIT(a_failed_write_is_reported))

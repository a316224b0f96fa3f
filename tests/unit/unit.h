/* cmocka, with the headers that it needs first. A test file ends in UNIT_MAIN(UNIT(first), UNIT(second)). */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* cmocka 2 has deprecated assert_in_range, and cmocka 1 lacks what replaces it. */
#define assert_between(value, least, most) assert_true((least) <= (value) && (value) <= (most))

#define UNUSED __attribute__((unused))
#define TEST(name) static void name(void **state UNUSED)
#define UNIT(name) cmocka_unit_test(name)
#define UNIT_MAIN(...)                                                                                                 \
    int main(void) {                                                                                                   \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                                               \
        return cmocka_run_group_tests(tests, NULL, NULL);                                                              \
    }

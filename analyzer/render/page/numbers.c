#include "analyzer/render/page/numbers.h"

void numbers_add(GString *numbers, int64_t number) {
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    char digits[sizeof("18446744073709551615")];
    size_t count = 0;
    do
        digits[count++] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (numbers->len)
        g_string_append_c(numbers, ',');
    if (number < 0)
        g_string_append_c(numbers, '-');
    while (count)
        g_string_append_c(numbers, digits[--count]);
}

json_t *numbers_finish(GString *numbers) {
    json_t *list = json_stringn_nocheck(numbers->str, numbers->len);
    g_string_free(numbers, TRUE);
    return list;
}

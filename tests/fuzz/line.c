/* One line of text, as a request's Host and Authorization, and as the value of --allocator. */
#include "tests/fuzz/fuzz.h"

#include "analyzer/base/words.h"
#include "analyzer/redirect/shapes.h"
#include "analyzer/serve/access.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *line = g_strndup((const char *)data, size) ?: g_strdup("");
    g_autofree char *lower = g_ascii_strdown(line, -1);
    if (access_takes_host(&(struct access){0}, line))
        g_assert_true(strstr(lower, "localhost") || strstr(line, "127.") || *line == '[');
    g_assert_false(access_takes_token(&(struct access){.digest = "that of no token"}, line));
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) pools = shapes_parse_pools((char *[]){line, NULL}, &error);
    g_assert_true(pools ? pools->len && !error : error != NULL);
    words_forget();
    return 0;
}

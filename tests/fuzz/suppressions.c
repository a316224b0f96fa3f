#include "analyzer/view/suppressions.h"
#include "tests/fuzz/check.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_write_file("leaks.supp", data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) suppressions = suppressions_read((const char *[]){path, NULL}, &error);
    if (!suppressions) {
        g_assert_true(g_str_has_prefix(error->message, path));
        return 0;
    }
    g_autoptr(Profile) profile = fuzz_check_profile();
    g_autoptr(View) view = view_create(profile, &(struct view_options){.suppressions = suppressions});
    g_autoptr(Verdict) verdict = verdict_create();
    verdict->suppressions = suppressions_count(view);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    suppressions_warn(view, warnings);
    for (unsigned i = 0; i < warnings->len; i++)
        verdict_warn(verdict, warnings->pdata[i]);
    fuzz_check_report(verdict);
    return 0;
}

#include "analyzer/check/suppressions.h"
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
    suppressions_apply(suppressions, profile);
    g_autoptr(Verdict) verdict = verdict_create();
    verdict->suppressions = suppressions;
    g_ptr_array_extend(verdict->warnings, profile->warnings, NULL, NULL);
    fuzz_check_report(verdict);
    return 0;
}

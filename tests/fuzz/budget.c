#include "tests/fuzz/check.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_write_file("budget.json", data, size);
    g_autoptr(GArray) limits = g_array_new(FALSE, FALSE, sizeof(struct limit));
    g_autoptr(GError) error = NULL;
    if (!limits_add_budget(limits, path, &error)) {
        g_assert_true(g_str_has_prefix(error->message, path));
        return 0;
    }
    g_autoptr(Profile) profile = fuzz_check_profile();
    g_autoptr(View) view = view_create(profile, &(struct view_options){0});
    g_autoptr(Verdict) verdict = verdict_create();
    verdict_judge_limits(verdict, view, limits);
    g_assert_true(verdict->results->len > 0);
    fuzz_check_report(verdict);
    return 0;
}

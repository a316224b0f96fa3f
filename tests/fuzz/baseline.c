#include "tests/fuzz/check.h"
#include "tests/fuzz/fuzz.h"

static void write_and_read(const struct baseline *baseline) {
    const char *path = fuzz_write_file("again.json", "", 0);
    g_assert_true(baseline_save(baseline, path, NULL, NULL));
    g_autoptr(Baseline) again = baseline_read(path, NULL, "test", NULL);
    g_assert_nonnull(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_write_file("baseline.json", data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(Baseline) baseline = baseline_read(path, NULL, "test", &error);
    if (!baseline) {
        g_assert_true(g_str_has_prefix(error->message, path));
        return 0;
    }
    g_autoptr(Profile) profile = fuzz_check_profile();
    g_autoptr(View) view = view_create(profile, &(struct view_options){0});
    g_autoptr(Verdict) verdict = verdict_create();
    struct tolerances tolerances = {0};
    tolerances_add(&tolerances, size % 2 ? "1KiB" : "999999999%", NULL);
    verdict_judge_baseline(verdict, view, baseline, size % 3 ? &tolerances : &(struct tolerances){0}, false);
    fuzz_check_report(verdict);
    write_and_read(baseline);
    return 0;
}

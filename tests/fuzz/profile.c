#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(Profile) profile = fuzz_read_profile(data, size, "profile.json");
    if (profile) {
        fuzz_save(profile);
        fuzz_report(profile, (unsigned)size);
    }
    return 0;
}

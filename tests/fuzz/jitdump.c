#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/jit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_jit(jitdump_read, "jit-1.dump", data, size);
    return 0;
}

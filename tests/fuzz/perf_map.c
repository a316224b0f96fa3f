#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/jit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_jit(perf_map_read, "perf-1.map", data, size);
    return 0;
}

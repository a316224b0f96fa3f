// An operator new that never calls malloc. With -DGOOGLE it has the names of Google's TCMalloc.
#include <cstddef>
#include <cstdlib>
#include <sys/mman.h>

#define ENTRY extern "C" __attribute__((noinline))

namespace {
volatile long frees;
void *volatile last;

__attribute__((noinline)) void *carve(size_t size) {
    static size_t used; // a pointer would keep a block
    static char *base;
    if (!base)
        base = static_cast<char *>(mmap(nullptr, 1 << 24, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    size = (size + 31) / 16 * 16;
    used += size;
    return base + used - size + 16;
}
} // namespace

#ifdef GOOGLE
struct Sized {
    void *block;
    size_t size;
};

ENTRY void *TCMallocInternalNew(size_t size) {
    return carve(size);
}

ENTRY void TCMallocInternalDelete(void *) noexcept {
    frees = frees + 1;
}

ENTRY Sized tcmalloc_size_returning_operator_new(size_t size) {
    size = (size + 63) / 64 * 64;
    return {carve(size), size};
}

void *operator new(size_t) __attribute__((alias("TCMallocInternalNew")));
void operator delete(void *) noexcept __attribute__((alias("TCMallocInternalDelete")));
#else
__attribute__((noinline)) void *operator new(size_t size) {
    return carve(size);
}

__attribute__((noinline)) void operator delete(void *) noexcept {
    frees = frees + 1;
}
#endif

ENTRY void lose() {
#ifdef GOOGLE
    if (tcmalloc_size_returning_operator_new(100).size != 128)
        abort();
#endif
    for (int i = 0; i < 10; i++)
        last = operator new(1000);
    last = operator new(5000);
    operator delete(last);
}

int main() {
    lose();
}

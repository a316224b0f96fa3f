// C++ functions whose names are known. Each allocates a size of its own.
#include "cases.h"

#define INLINED inline __attribute__((always_inline))

namespace shop {

template <typename Item> struct Shelf {
    __attribute__((noinline)) void stock(size_t size, const Item & /*item*/) const {
        free(keep(malloc(size)));
    }
};

namespace {
struct Clerk {
    static INLINED void fetch(size_t size) {
        free(keep(malloc(size)));
    }
};
} // namespace

struct Till {
    INLINED void operator()(size_t size) const {
        free(keep(malloc(size)));
    }
};

static INLINED void count(size_t size) {
    free(keep(malloc(size)));
}

__attribute__((noinline, abi_tag("v2"))) void open(int base) {
    Shelf<int>().stock(opaque(base + 1), base);
    Clerk::fetch(base + 2);
    Till()(base + 3);
    count(base + 4);
}

} // namespace shop

FRAME void heap() {
    shop::open(static_cast<int>(opaque(1000)));
}

MAIN(CASE(heap))

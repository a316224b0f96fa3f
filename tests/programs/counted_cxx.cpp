/* prof.h in C++: exceptions, and the names of functions. */
#define PROF_ENABLE
#include "include/prof.h"

#include "cases.h"

FRAME void thrower(bool throws) {
    PROF_FUNCTION();
    free(keep(malloc(100)));
    if (throws)
        throw 1;
}

FRAME void passer(bool throws) {
    PROF_FUNCTION();
    thrower(throws);
    PROF_COUNT("returned");
}

static void exceptions() {
    for (int i = 0; i < 10; i++) {
        try {
            passer(i < 4);
        } catch (int) {
            PROF_COUNT("caught");
        }
        free(keep(malloc(1000000)));
    }
}

namespace shop {
struct Cart {
    Cart() {
        PROF_FUNCTION();
    }
    ~Cart() {
        PROF_FUNCTION();
    }
    const char *add(int) const {
        PROF_FUNCTION();
        return "";
    }
    void add(double) const {
        PROF_FUNCTION();
    }
    bool operator<(const Cart &) const {
        PROF_FUNCTION();
        return false;
    }
    void operator()() const {
        PROF_FUNCTION();
    }
};

struct Shelf {
    static void add() {
        PROF_FUNCTION();
    }
};

template <typename T> T twice(T value) {
    PROF_FUNCTION();
    return value + value;
}
} // namespace shop

static void names() {
    const shop::Cart cart;
    cart.add(1);
    cart.add(1.0);
    cart();
    CHECK(!(cart < cart) && shop::twice(1) == shop::twice(1L));
    shop::Shelf::add();
}

MAIN(CASE(exceptions), CASE(names))

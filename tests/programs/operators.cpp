// Every form of operator new and operator delete.
#include "cases.h"

#include <new>

constexpr std::align_val_t wide{64};

FRAME void each_new() {
    keep(operator new(1));
    keep(operator new[](2));
    keep(operator new(4, std::nothrow));
    keep(operator new[](8, std::nothrow));
    CHECK((uintptr_t)keep(operator new(16, wide)) % 64 == 0);
    CHECK((uintptr_t)keep(operator new[](32, wide)) % 64 == 0);
    CHECK((uintptr_t)keep(operator new(64, wide, std::nothrow)) % 64 == 0);
    CHECK((uintptr_t)keep(operator new[](128, wide, std::nothrow)) % 64 == 0);
}

// clang declares the sized forms only on request.
void operator delete(void *, size_t) noexcept;
void operator delete[](void *, size_t) noexcept;
void operator delete(void *, size_t, std::align_val_t) noexcept;
void operator delete[](void *, size_t, std::align_val_t) noexcept;

FRAME void each_delete() {
    operator delete(keep(operator new(64)));
    operator delete[](keep(operator new[](64)));
    operator delete(keep(operator new(64)), 64);
    operator delete[](keep(operator new[](64)), 64);
    operator delete(keep(operator new(64, std::nothrow)), std::nothrow);
    operator delete[](keep(operator new[](64, std::nothrow)), std::nothrow);
    operator delete(keep(operator new(64, wide)), wide);
    operator delete[](keep(operator new[](64, wide)), wide);
    operator delete(keep(operator new(64, wide)), 64, wide);
    operator delete[](keep(operator new[](64, wide)), 64, wide);
    operator delete(keep(operator new(64, wide, std::nothrow)), wide, std::nothrow);
    operator delete[](keep(operator new[](64, wide, std::nothrow)), wide, std::nothrow);
}

FRAME void give_up() {
    puts("handler");
    std::set_new_handler(nullptr);
}

FRAME void after_failure() {
    keep(operator new(77));
}

FRAME void out_of_memory() {
    size_t huge = opaque(SIZE_MAX / 4);
    std::set_new_handler(give_up);
    try {
        keep(operator new(huge));
    } catch (const std::bad_alloc &) {
        puts("caught");
    }
    CHECK(!operator new(huge, std::nothrow) && !operator new[](huge, wide, std::nothrow));
    after_failure();
}

MAIN(CASE(each_new), CASE(each_delete), CASE(out_of_memory))

// C++ for a C host: each way out of a frame must run its destructor.
#include "cases.h"

#include <stdexcept>
#include <string>

namespace {
struct Witness {
    std::string text;
    ~Witness() {
        puts(text.c_str());
    }
};
} // namespace

extern "C" void *throw_and_catch(void *unused) {
    try {
        [[maybe_unused]] Witness witness{"destroyed by an exception"};
        throw std::runtime_error("caught");
    } catch (const std::exception &error) {
        puts(error.what());
    }
    return unused;
}

extern "C" void *fail_to_allocate(void *unused) {
    try {
        [[maybe_unused]] Witness witness{"destroyed by bad_alloc"};
        keep(operator new(opaque(SIZE_MAX / 4)));
    } catch (const std::bad_alloc &error) {
        puts(error.what());
    }
    return unused;
}

extern "C" void *exit_thread(void *unused) {
    [[maybe_unused]] Witness witness{"destroyed by pthread_exit"};
    pthread_exit(unused);
}

extern "C" void *be_cancelled(void *unused) {
    [[maybe_unused]] Witness witness{"destroyed by cancellation"};
    pthread_cancel(pthread_self());
    sleep(100);
    return unused;
}

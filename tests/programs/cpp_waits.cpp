// The C++ library's waits. Each case blocks a thread named `waiter` once, for 40 ms or more, and prints how long.
#include "sleepers.h"

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <thread>

using namespace std::chrono_literals;

template <class Wait, class End> static void one_wait(Wait wait, End end_wait) {
    int tid = 0;
    int64_t took_ns = 0;
    std::thread waiter([&] {
        name_thread("waiter");
        int64_t began = clock_ns(CLOCK_MONOTONIC);
        announce(&tid);
        wait();
        took_ns = clock_ns(CLOCK_MONOTONIC) - began;
    });
    await_sleep(&tid);
    nap_ms(40);
    end_wait();
    waiter.join();
    printf("%ld\n", (long)took_ns);
}

FRAME void mutex() {
    std::mutex lock;
    lock.lock();
    one_wait([&] { std::lock_guard guard(lock); }, [&] { lock.unlock(); });
}

FRAME void timed_mutex() {
    std::timed_mutex lock;
    lock.lock();
    one_wait([&] { CHECK(std::unique_lock(lock, 60s).owns_lock()); }, [&] { lock.unlock(); });
}

FRAME void shared_mutex() {
    std::shared_mutex lock;
    lock.lock();
    one_wait([&] { std::shared_lock guard(lock); }, [&] { lock.unlock(); });
}

FRAME void condition() {
    std::mutex lock;
    std::condition_variable changed;
    auto wait = [&] {
        std::unique_lock guard(lock);
        CHECK(changed.wait_for(guard, 60s) == std::cv_status::no_timeout);
    };
    one_wait(wait, [&] { changed.notify_one(); });
}

FRAME void future() {
    std::promise<int> promise;
    one_wait([&] { CHECK(promise.get_future().get() == 7); }, [&] { promise.set_value(7); });
}

FRAME void atomic() {
    std::atomic<int> value = 0;
    one_wait([&] { value.wait(0); }, [&] { value = 1, value.notify_one(); });
}

MAIN(CASE(mutex), CASE(timed_mutex), CASE(shared_mutex), CASE(condition), CASE(future), CASE(atomic))

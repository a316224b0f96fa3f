// Feature flags are read under boost::shared_mutex, which is made of a mutex and conditions. The writer fetches the
// new flags after it has locked the readers out.
// function: FlagStore::reload
// flags: -lboost_thread
#include "../corpus.h"
#include <boost/thread/shared_mutex.hpp>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

class FlagStore {
  public:
    NOINLINE bool enabled(long flag) {
        std::shared_lock<boost::shared_mutex> hold(mutex_);
        return (version_ + flag) % 2 == 0;
    }

    NOINLINE void reload() {
        std::lock_guard<boost::shared_mutex> hold(mutex_);
        SLEEP_MS(30);
        version_++;
    }

  private:
    boost::shared_mutex mutex_;
    long version_ = 0;
};

static FlagStore flags;

NOINLINE static void render_pages() {
    for (long page = 0; running(); page++)
        COMPUTE_MS(flags.enabled(page) ? 0.2 : 0.3);
}

NOINLINE static void watch_flags() {
    while (running()) {
        flags.reload();
        SLEEP_MS(8);
    }
}

int main() {
    start_idle_pool(7);
    start_timer(100);
    std::vector<std::thread> threads(5);
    for (auto &thread : threads)
        thread = std::thread(render_pages);
    threads.emplace_back(watch_flags);
    for (auto &thread : threads)
        thread.join();
}

// A resolver's cache is guarded by absl::Mutex, and a refresh asks upstream with the lock held.
// function: Resolver::refresh
// flags: -labsl_synchronization
#include "../corpus.h"
#include <absl/synchronization/mutex.h>
#include <thread>
#include <vector>

class Resolver {
  public:
    NOINLINE long lookup(long name) {
        absl::MutexLock hold(&mutex_);
        return name + serial_;
    }

    NOINLINE void refresh() {
        absl::MutexLock hold(&mutex_);
        SLEEP_MS(25);
        serial_++;
    }

  private:
    absl::Mutex mutex_;
    long serial_ = 0;
};

NOINLINE static void answer_queries(Resolver *resolver) {
    for (long name = 0; running(); name++) {
        resolver->lookup(name);
        COMPUTE_MS(0.3);
    }
}

int main() {
    start_idle_pool(6);
    start_listener();
    Resolver resolver;
    std::vector<std::thread> workers(4);
    for (auto &worker : workers)
        worker = std::thread(answer_queries, &resolver);
    while (running()) {
        resolver.refresh();
        SLEEP_MS(6);
    }
    for (auto &worker : workers)
        worker.join();
}

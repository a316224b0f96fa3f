// An order book is guarded by tbb::mutex, and a snapshot of the whole book is computed under it.
// function: OrderBook::snapshot
// events: +cpu
// flags: -ltbb
#include "../corpus.h"
#include <oneapi/tbb/mutex.h>
#include <thread>
#include <vector>

class OrderBook {
  public:
    NOINLINE void place(long quantity) {
        tbb::mutex::scoped_lock hold(mutex_);
        depth_ += quantity;
    }

    NOINLINE long snapshot() {
        tbb::mutex::scoped_lock hold(mutex_);
        COMPUTE_MS(30);
        return depth_;
    }

  private:
    tbb::mutex mutex_;
    long depth_ = 0;
};

NOINLINE static void run_gateway(OrderBook *book) {
    while (running()) {
        SLEEP_MS(1);
        COMPUTE_MS(0.1);
        book->place(10);
    }
}

int main() {
    start_idle_pool(6);
    start_timer(20);
    OrderBook book;
    std::vector<std::thread> gateways(4);
    for (auto &gateway : gateways)
        gateway = std::thread(run_gateway, &book);
    while (running()) {
        book.snapshot();
        SLEEP_MS(7);
    }
    for (auto &gateway : gateways)
        gateway.join();
}

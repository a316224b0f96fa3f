// A fair lock made of a mutex, a condition and tickets guards one database connection. Of three kinds of query that
// take it, one is slow.
// function: monthly_report
#include "../corpus.h"
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

class TicketLock {
  public:
    NOINLINE void lock() {
        std::unique_lock<std::mutex> hold(mutex_);
        long ticket = next_++;
        turn_.wait(hold, [&] { return serving_ == ticket; });
    }

    NOINLINE void unlock() {
        std::lock_guard<std::mutex> hold(mutex_);
        serving_++;
        turn_.notify_all();
    }

  private:
    std::mutex mutex_;
    std::condition_variable turn_;
    long next_ = 0, serving_ = 0;
};

static TicketLock connection;

NOINLINE static void fetch_user() {
    std::lock_guard<TicketLock> hold(connection);
    SLEEP_MS(0.1);
}

NOINLINE static void save_visit() {
    std::lock_guard<TicketLock> hold(connection);
    COMPUTE_MS(0.05);
}

NOINLINE static void monthly_report() {
    std::lock_guard<TicketLock> hold(connection);
    SLEEP_MS(20);
}

NOINLINE static void serve(long request) {
    for (; running(); request++) {
        fetch_user();
        if (request % 10 == 0)
            monthly_report();
        save_visit();
    }
}

int main() {
    start_idle_pool(8);
    start_listener();
    std::vector<std::thread> workers(5);
    long first = 0;
    for (auto &worker : workers)
        worker = std::thread(serve, first += 2);
    for (auto &worker : workers)
        worker.join();
}

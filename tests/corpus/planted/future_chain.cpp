// Requests wait on futures of a pricing service, which waits on futures of a rates service, which sleeps.
// function: download_rates
#include "../corpus.h"
#include <condition_variable>
#include <deque>
#include <future>
#include <thread>
#include <vector>

// One thread that runs one function for each caller in turn.
class Service {
  public:
    explicit Service(long (*handler)()) {
        std::thread(&Service::loop, this, handler).detach();
    }

    NOINLINE long call() {
        std::unique_lock<std::mutex> hold(mutex_);
        calls_.emplace_back();
        auto reply = calls_.back().get_future();
        hold.unlock();
        called_.notify_one();
        return reply.get();
    }

  private:
    NOINLINE void loop(long (*handler)()) {
        for (;;) {
            std::unique_lock<std::mutex> hold(mutex_);
            called_.wait(hold, [this] { return !calls_.empty(); });
            auto reply = std::move(calls_.front());
            calls_.pop_front();
            hold.unlock();
            reply.set_value(handler());
        }
    }

    std::mutex mutex_;
    std::condition_variable called_;
    std::deque<std::promise<long>> calls_;
};

static Service *rates, *pricing;

NOINLINE static long download_rates() {
    SLEEP_MS(9);
    return 3;
}

NOINLINE static long price_basket() {
    COMPUTE_MS(0.5);
    return rates->call() * 100;
}

NOINLINE static void handle_requests() {
    while (running()) {
        pricing->call();
        COMPUTE_MS(0.2);
    }
}

int main() {
    start_idle_pool(5);
    start_timer(10);
    rates = new Service(download_rates);
    pricing = new Service(price_basket);
    std::vector<std::thread> handlers(4);
    for (auto &handler : handlers)
        handler = std::thread(handle_requests);
    for (auto &handler : handlers)
        handler.join();
}

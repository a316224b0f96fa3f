// A logger ships every line to a slow collector while it holds its recursive, timed mutex.
// function: .*ship_line.*
#include "../corpus.h"

#include <chrono>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

class AuditLog {
  public:
    NOINLINE void record(const std::string &user) {
        std::unique_lock guard(mutex_, std::chrono::seconds(5));
        if (!guard)
            return;
        append("login " + user);
        ship_line();
    }

  private:
    NOINLINE void append(const std::string &text) {
        std::lock_guard guard(mutex_);
        line_ += text;
    }

    NOINLINE void ship_line() {
        SLEEP_MS(4);
        line_.clear();
    }

    std::recursive_timed_mutex mutex_;
    std::string line_;
};

int main() {
    start_idle_pool(8);
    start_timer(25);
    AuditLog log;
    std::vector<std::jthread> handlers(6);
    for (auto &handler : handlers)
        handler = std::jthread([&log] {
            while (running()) {
                COMPUTE_MS(0.4);
                log.record("guest");
            }
        });
}

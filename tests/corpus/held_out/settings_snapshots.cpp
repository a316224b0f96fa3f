// New settings are built outside the lock and swapped in, so their readers hardly ever wait.
// kind: none
// events: +lock-order
#include "../corpus.h"

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

class Settings {
  public:
    NOINLINE std::shared_ptr<const int> snapshot() {
        std::shared_lock guard(mutex_);
        return current_;
    }

    NOINLINE void refresh(int version) {
        COMPUTE_MS(5);
        auto fresh = std::make_shared<const int>(version);
        std::unique_lock guard(mutex_);
        current_.swap(fresh);
    }

  private:
    std::shared_mutex mutex_;
    std::shared_ptr<const int> current_ = std::make_shared<const int>(0);
};

int main() {
    Settings settings;
    std::vector<std::jthread> readers(4);
    for (auto &reader : readers)
        reader = std::jthread([&settings] {
            while (running()) {
                check(*settings.snapshot() >= 0);
                COMPUTE_MS(0.1);
                SLEEP_MS(8);
            }
        });
    for (int version = 1; running(); version++) {
        settings.refresh(version);
        SLEEP_MS(150);
    }
}

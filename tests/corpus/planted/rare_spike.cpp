// Writes wait microseconds for a table's lock, but for once, when the table is compacted under it.
// kind: spike
// function: Table::compact
#include "../corpus.h"
#include <mutex>
#include <thread>
#include <vector>

class Table {
  public:
    NOINLINE void put() {
        std::lock_guard<std::mutex> hold(mutex_);
        COMPUTE_MS(0.03);
    }

    NOINLINE void compact() {
        std::lock_guard<std::mutex> hold(mutex_);
        SLEEP_MS(250);
    }

  private:
    std::mutex mutex_;
};

NOINLINE static void serve(Table *table) {
    while (running()) {
        table->put();
        SLEEP_MS(0.5);
    }
}

int main() {
    start_idle_pool(4);
    start_timer(300);
    Table table;
    std::vector<std::thread> workers(3);
    for (auto &worker : workers)
        worker = std::thread(serve, &table);
    SLEEP_MS(800);
    table.compact();
    for (auto &worker : workers)
        worker.join();
}

/* Threads that do little but allocate, lock, throw and start others, until the input ends. Then the books must agree.
 */
#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

std::mutex table_lock;
std::map<unsigned, std::string> table;
std::atomic<bool> is_over;
std::atomic<long> added, removed;

void change(unsigned key) {
    std::string value(20 + key, static_cast<char>('a' + key % 26));
    const std::lock_guard<std::mutex> guard(table_lock);
    auto [at, is_new] = table.emplace(key, value);
    if (at->second != value)
        std::terminate();
    if (!is_new)
        table.erase(at);
    ++(is_new ? added : removed);
}

void work(unsigned seed) {
    for (unsigned round = 1; !is_over; round++) {
        seed = seed * 1103515245 + 12345;
        change(seed >> 24);
        if (round % 20000 == 0)
            std::thread(change, seed >> 24).join();
        try {
            if (round % 1000 == 0)
                throw std::runtime_error("now and then");
        } catch (const std::runtime_error &) {
            change(0);
        }
    }
}

} // namespace

int main() {
    std::vector<std::thread> threads(4);
    for (unsigned i = 0; i < threads.size(); i++)
        threads[i] = std::thread(work, i);
    std::puts("ready");
    std::fflush(stdout);
    while (std::getchar() != EOF)
        continue;
    is_over = true;
    for (auto &thread : threads)
        thread.join();
    std::puts(added - removed == static_cast<long>(table.size()) ? "done" : "wrong");
}

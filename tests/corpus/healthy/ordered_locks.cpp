// Nested locks that cannot deadlock: some are taken in the order of their numbers, and others by std::lock, which
// takes them in any order but backs off.
// kind: none
// events: +lock-order
#include "../corpus.h"
#include <algorithm>
#include <mutex>
#include <thread>
#include <vector>

struct Bin {
    std::mutex mutex;
    long items = 1000;
};

static Bin shelves[6], docks[2];

NOINLINE static void restock(int from, int to) {
    std::lock_guard<std::mutex> first(shelves[std::min(from, to)].mutex);
    std::lock_guard<std::mutex> second(shelves[std::max(from, to)].mutex);
    shelves[from].items--;
    shelves[to].items++;
}

NOINLINE static void swap_loads(Bin &one, Bin &other) {
    std::lock(one.mutex, other.mutex);
    std::lock_guard<std::mutex> first(one.mutex, std::adopt_lock), second(other.mutex, std::adopt_lock);
    std::swap(one.items, other.items);
}

NOINLINE static void run_robot(int robot) {
    for (int trip = 0; running(); trip++) {
        restock(trip % 6, (trip + 1 + robot) % 6);
        swap_loads(docks[robot % 2], docks[1 - robot % 2]);
        SLEEP_MS(10 + robot);
    }
}

int main() {
    std::vector<std::thread> robots(3);
    int number = 0;
    for (auto &robot : robots)
        robot = std::thread(run_robot, number++);
    for (auto &robot : robots)
        robot.join();
}

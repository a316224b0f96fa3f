// Shoppers wait for a basket lock, whose holder waits on a socket for the tax service, which is busy.
// function: .*match_tax_rules.*
// events: +cpu
#include "../corpus.h"

#include <mutex>
#include <thread>
#include <vector>

namespace tax {
NOINLINE int match_tax_rules(int cents) {
    COMPUTE_MS(5);
    return cents / 5;
}

void serve(int connection) {
    int cents = 0;
    while (read(connection, &cents, sizeof cents) == sizeof cents) {
        int due = match_tax_rules(cents);
        check(write(connection, &due, sizeof due) == sizeof due);
    }
}

NOINLINE int ask(int connection, int cents) {
    int due = 0;
    check(write(connection, &cents, sizeof cents) == sizeof cents);
    check(read(connection, &due, sizeof due) == sizeof due);
    return due;
}
} // namespace tax

struct Baskets {
    std::mutex mutex;
    long total = 0;

    NOINLINE void check_out(int connection, int cents) {
        std::scoped_lock guard(mutex);
        total += cents + tax::ask(connection, cents);
    }
};

int main() {
    int ends[2];
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    start_idle_pool(7);
    start_listener();
    std::jthread service(tax::serve, ends[1]);
    Baskets baskets;
    std::vector<std::jthread> shoppers(5);
    for (auto &shopper : shoppers)
        shopper = std::jthread([&] {
            while (running()) {
                baskets.check_out(ends[0], 1299);
                COMPUTE_MS(0.3);
            }
        });
    shoppers.clear();
    close(ends[0]);
}

// Subscribers register in a global map and never leave it. Each owns a buffer. A larger block was freed in time.
// kind: retention
// function: subscribe
// text: kept by the global subscribers
// events: +retention
#include "../corpus.h"
#include <map>
#include <vector>

std::map<int, std::vector<char>> *subscribers;

NOINLINE static std::vector<char> make_inbox() {
    return std::vector<char>(8000, 1);
}

NOINLINE static void subscribe(int id) {
    subscribers->emplace(id, make_inbox());
}

NOINLINE static char warm_up() {
    std::vector<char> scratch(64 << 20, 1);
    asm volatile("" : : "r"(scratch.data()) : "memory");
    return scratch.back();
}

int main() {
    check(warm_up() == 1);
    subscribers = new std::map<int, std::vector<char>>;
    for (int id = 0; id < 3000; id++)
        subscribe(id);
}

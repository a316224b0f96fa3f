// Allocates and leaks through code that has the names and paths of libraries. An argument adds one fault.
#include "sleepers.h"

static int joiner;
static void *volatile kept;
static void *in_rust(size_t size);

namespace absl {
FRAME void *resize(size_t size) {
    return malloc(size);
}
} // namespace absl

namespace boost {
FRAME void *make_node(size_t size) {
    return malloc(size);
}
FRAME void invoke(void (*callback)()) {
    callback();
}
} // namespace boost

namespace tbb {
FRAME void *allocate(size_t size) {
    return malloc(size);
}
FRAME void *worker(void *) { // a stack of nothing but wrappers
    await_sleep(&joiner);    // the peak is exact only if the threads take turns
    free(allocate(100));
    return nullptr;
}
} // namespace tbb

namespace folly {
FRAME void *reserve(size_t size) {
    return malloc(size);
}
} // namespace folly

FRAME void *pool_get(size_t size) {
    return malloc(size);
}

FRAME void load_table(size_t size) {
    free(absl::resize(size));
}

FRAME void load_index() {
    free(malloc(3000));
    free(absl::resize(200000));
}

FRAME void run_tasks(size_t size) {
    free(tbb::allocate(size));
}

FRAME void parse_config(size_t size) {
    free(malloc(size));
}

FRAME void fill_cache() {
    free(folly::reserve(90000));
}

FRAME void lose_node() {
    kept = boost::make_node(64);
}

FRAME void lose_another() {
    kept = boost::make_node(8);
}

FRAME void lose_in_callback() {
    kept = malloc(48);
}

FRAME void lose_string() {
    kept = in_rust(32);
}

FRAME void lose_from_pool() {
    kept = pool_get(16);
}

FRAME void clear_stack() {
    char bytes[16384];
    explicit_bzero(bytes, sizeof(bytes));
}

int main(int argc, char **argv) {
    auto has = [&](const char *fault) { return argc > 1 && strcmp(argv[1], fault) == 0; };
    pthread_t thread;
    pthread_create(&thread, nullptr, tbb::worker, nullptr);
    announce(&joiner);
    pthread_join(thread, nullptr);
    load_table(has("table") ? 70000 : 10000);
    load_index();
    run_tasks(has("tasks") ? 150000 : 100000);
    parse_config(has("config") ? 50000 : 5000);
    if (has("cache"))
        fill_cache();
    lose_node();
    if (has("leak"))
        lose_another();
    boost::invoke(lose_in_callback);
    lose_string();
    lose_from_pool();
    kept = nullptr;
    clear_stack();
}

#line 1 "/rustc/0123abcd/library/alloc/src/string.rs"
FRAME void *in_rust(size_t size) {
    return malloc(size);
}

// For sanitizers and valgrind: each case has one fault, or none.
#include "cases.h"

#include <condition_variable>
#include <dlfcn.h>
#include <fcntl.h>
#include <mutex>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>

struct Base {
    int first;
};
struct Derived : Base {
    int more[9];
};

static long shared;

FRAME void *count(void *unused) {
    shared++;
    return unused;
}

// libstdc++ waits, and was not linked with the tool.
FRAME void wait_in_library() {
    std::mutex mutex;
    std::condition_variable condition;
    bool is_ready = false;
    std::unique_lock lock(mutex);
    std::thread other([&] {
        std::lock_guard guard(mutex);
        is_ready = true;
        condition.notify_one();
    });
    condition.wait(lock, [&] { return is_ready; });
    lock.unlock();
    other.join();
}

static void *(*plugin_run)(size_t);

FRAME void *call_plugin(void *) {
    free(plugin_run(8));
    return nullptr;
}

static sigjmp_buf landing;

static void jump_back(int) {
    siglongjmp(landing, 1);
}

FRAME void clean() {
    delete[] static_cast<char *>(keep(new char[8]));
    delete static_cast<Derived *>(keep(new Derived));
    free(keep(reallocarray(keep(malloc(8)), 4, 8)));
    munmap(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    wait_in_library();
    signal(SIGUSR1, jump_back);
    if (!sigsetjmp(landing, 1))
        CHECK(raise(SIGUSR1) == 0);
    pid_t child;
    char name[] = "true", *words[] = {name, nullptr};
    CHECK(posix_spawnp(&child, name, nullptr, nullptr, words, environ) == 0 && wait(nullptr) == child);
    printf("%s\n", "done");
}

// The loader allocates for the plugin, and for its thread-locals, and holds that where no tool looks.
FRAME void clean_with_plugin() {
    plugin_run = reinterpret_cast<void *(*)(size_t)>(dlsym(dlopen(arguments[2], RTLD_NOW | RTLD_GLOBAL), "plugin_run"));
    run_threads(2, call_plugin);
    call_plugin(nullptr);
}

FRAME void frees_what_new_gave() {
    free(keep(new char[8]));
}

FRAME void deletes_as_base() {
    delete static_cast<Base *>(keep(new Derived));
}

FRAME void deletes_array_as_one() {
    delete static_cast<char *>(keep(new char[8]));
}

FRAME void frees_twice() {
    void *block = malloc(8), *copy = keep(block);
    free(block);
    free(copy);
}

FRAME void overflows_array_size() {
    keep(reallocarray(nullptr, opaque(SIZE_MAX / 2), 4));
}

FRAME void reads_past_block() {
    CHECK(read(open("/dev/zero", O_RDONLY), keep(malloc(8)), 9) == 9);
}

FRAME void prints_freed_text() {
    char *text = strdup("text"), *copy = static_cast<char *>(keep(text));
    free(text);
    fprintf(fopen("/dev/null", "w"), "%s %d", copy, 1);
}

FRAME void *lose(void *) {
    keep(malloc(11));
    keep(calloc(1, 22));
    keep(realloc(keep(malloc(1)), 33));
    keep(aligned_alloc(64, 64));
    keep(new char[55]);
    keep(new Derived);
    keep(strdup("lost"));
    return nullptr;
}

// On a thread that ends, so that no stale word of a stack holds a block.
FRAME void leaks() {
    run_threads(1, lose);
}

// A wrapper has seen the address, and may have left it on the stack.
FRAME void leaks_a_buffer() {
    CHECK(read(open("/dev/zero", O_RDONLY), keep(malloc(8)), 8) == 8);
}

FRAME void overflows_integer() {
    printf("%d\n", INT32_MAX + static_cast<int>(opaque(1)));
}

FRAME void crashes() {
    *static_cast<volatile int *>(keep(nullptr)) = 1;
}

// Nothing that a tool can see orders the two threads.
FRAME pthread_t start_counting() {
    static int has_counted;
    pthread_t other = start(
        [](void *) {
            count(nullptr);
            __atomic_store_n(&has_counted, 1, __ATOMIC_RELAXED);
            return keep(nullptr);
        },
        nullptr);
    while (!__atomic_load_n(&has_counted, __ATOMIC_RELAXED))
        sched_yield();
    return other;
}

FRAME void races() {
    pthread_t other = start_counting();
    count(nullptr);
    join(other);
}

FRAME void races_in_read() {
    int fd = open("/dev/zero", O_RDONLY);
    pthread_t other = start_counting();
    CHECK(read(fd, &shared, sizeof(shared)) > 0);
    join(other);
}

// ThreadSanitizer sets the status in _exit, and not in _Exit.
FRAME void races_and_exits_at_once() {
    races();
    _Exit(0);
}

static pthread_spinlock_t locks[2];

FRAME void inverts_spin_locks() {
    for (auto &lock : locks)
        pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
    for (int first = 0; first < 2; first++) {
        pthread_spin_lock(&locks[first]);
        pthread_spin_lock(&locks[!first]);
        pthread_spin_unlock(&locks[!first]);
        pthread_spin_unlock(&locks[first]);
    }
}

static pthread_mutex_t free_mutex = PTHREAD_MUTEX_INITIALIZER;

FRAME void unlocks_free_mutex() {
    pthread_mutex_unlock(&free_mutex);
}

MAIN(CASE(clean), CASE(clean_with_plugin), CASE(frees_what_new_gave), CASE(deletes_as_base), CASE(deletes_array_as_one),
     CASE(frees_twice), CASE(overflows_array_size), CASE(reads_past_block), CASE(prints_freed_text), CASE(leaks),
     CASE(leaks_a_buffer), CASE(overflows_integer), CASE(crashes), CASE(races), CASE(races_in_read),
     CASE(races_and_exits_at_once), CASE(inverts_spin_locks), CASE(unlocks_free_mutex))

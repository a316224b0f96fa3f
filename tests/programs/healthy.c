/* Frees little and loses nothing: it prints, and uses threads, locales and dlopen. It is valid C and C++. */
#include "cases.h"

#include <dlfcn.h>
#include <locale.h>

#ifdef __cplusplus
#include <future>
#include <iostream>
#include <locale>
#include <map>
#include <stdexcept>

static auto *registry = new std::map<std::string, std::string>;

static void use_the_language() {
    std::locale::global(std::locale("de_DE.UTF-8"));
    std::cout.imbue(std::locale());
    auto answer = std::async(std::launch::async, []() -> int {
        thread_local std::string note(100, 'n');
        throw std::runtime_error(note);
    });
    try {
        answer.get();
    } catch (const std::exception &error) {
        (*registry)[std::string(50, 'k')] = error.what();
    }
    std::cout << 1234.5 << std::endl;
}
#else
static void use_the_language(void) {
    CHECK(setlocale(LC_ALL, "de_DE.UTF-8") != NULL);
    printf("%'.1f\n", 1234.5);
}
#endif

static void *(*plugin_run)(size_t);
static __thread void *own_block;

static void *work(void *unused) {
    free(plugin_run(100));
    printf("%s\n", strerror(12345));
    return unused;
}

static void *linger(void *barrier) {
    own_block = plugin_run(100);
    pthread_barrier_wait((pthread_barrier_t *)barrier);
    while (pause())
        keep(own_block);
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    arguments = argv;
    use_the_language();
    CHECK(dlopen("no-such-plugin.so", RTLD_NOW) == NULL);
    void *plugin = dlopen(argv[1], RTLD_NOW);
    CHECK(plugin != NULL);
    plugin_run = (void *(*)(size_t))dlsym(plugin, "plugin_run");
    run_threads(4, work);
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    start(linger, &barrier);
    pthread_barrier_wait(&barrier);
    time_t now = time(NULL);
    return localtime(&now) ? 0 : 1;
}

/* Hosts of plugins. The arguments name the plugins. */
#include "cases.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdatomic.h>

typedef void *plugin_function(size_t size);

static void *load(const char *name) {
    void *plugin = dlopen(name, RTLD_NOW);
    CHECK(plugin != NULL);
    return plugin;
}

static plugin_function *entry_of(void *plugin) {
    return (plugin_function *)dlsym(plugin, "plugin_run");
}

static atomic_bool done;

FRAME int allocate_in_callback(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)info, (void)unused;
    free(keep(malloc(size)));
    return 0;
}

FRAME void *iterate(void *unused) {
    while (!done) {
        dl_iterate_phdr(allocate_in_callback, NULL);
        usleep(50);
    }
    return unused;
}

FRAME void *allocate(void *unused) {
    while (!done)
        free(keep(strdup("text")));
    return unused;
}

FRAME void *reload(void *unused) {
    for (int i = 0; i < 1000; i++) {
        void *plugin = load(arguments[2]);
        keep(entry_of(plugin)(10));
        dlclose(plugin);
    }
    return unused;
}

FRAME void reload_while_allocating(void) {
    pthread_t iterating = start(iterate, NULL), allocating = start(allocate, NULL);
    run_threads(2, reload);
    done = 1;
    join(iterating);
    join(allocating);
}

FRAME void same_address(void) {
    plugin_function *previous = NULL;
    int reused = 0;
    for (size_t i = 0; i < 8; i++) {
        void *plugin = load(arguments[2 + opaque(i % 2)]);
        plugin_function *entry = entry_of(plugin);
        keep(entry(i % 2 ? 1000 : 1));
        reused += entry == previous;
        previous = entry;
        dlclose(plugin);
    }
    CHECK(reused > 0);
}

FRAME void *load_each(void *unused) {
    for (char **name = arguments + 2; *name; name++)
        keep(entry_of(load(*name))(10));
    return unused;
}

FRAME void load_all(void) {
    load_each(NULL);
    join(start(load_each, NULL));
    CHECK(dlerror() == NULL);
}

static void print_owner(void *scope, const char *symbol) {
    Dl_info info;
    void *address = dlsym(scope, symbol);
    printf("%s: %s\n", symbol, address && dladdr(address, &info) ? info.dli_fname : "nobody's");
}

FRAME void unwinding(void) {
    static const char *const ways[] = {"throw_and_catch", "fail_to_allocate", "exit_thread", "be_cancelled"};
    CHECK(dlerror() == NULL);
    free(keep(malloc(1)));
    void *plugin = load(arguments[2]), *frames[32];
    for (size_t i = 0; i < COUNT(ways); i++)
        join(start((void *(*)(void *))dlsym(plugin, ways[i]), NULL));
    print_owner(RTLD_DEFAULT, "backtrace");
    print_owner(plugin, "_Unwind_RaiseException");
    printf("%d frames\n", backtrace(frames, COUNT(frames)));

    Dl_info info;
    void *global = dlsym(RTLD_DEFAULT, "_Unwind_RaiseException");
    CHECK(!global || (dladdr(global, &info) && strstr(info.dli_fname, "libgcc_s")));
}

MAIN(CASE(reload_while_allocating), CASE(same_address), CASE(load_all), CASE(unwinding))

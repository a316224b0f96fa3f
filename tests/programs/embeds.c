/* Loads the libpython that its argument names, runs Python twice, and unloads it; then does so once more. With a second
 * argument, Python calls back. */
#include "cases.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile kept;

__attribute__((noinline)) static void called_back(void) {
    kept = malloc(3000000);
}

__attribute__((noinline)) static void run_script(void *library, bool calls_back) {
    void (*initialize)(void) = (void (*)(void))dlsym(library, "Py_Initialize");
    int (*run)(const char *) = (int (*)(const char *))dlsym(library, "PyRun_SimpleString");
    int (*finalize)(void) = (int (*)(void))dlsym(library, "Py_FinalizeEx");
    initialize();
    CHECK(run("def inside():\n"
              "    return bytes(2000000)\n"
              "inside()\n") == 0);
    if (calls_back && !kept) { /* ctypes can be loaded only once, and keeps the library loaded */
        char script[200];
        snprintf(script, sizeof(script), "import ctypes\ndef calls(): ctypes.CFUNCTYPE(None)(%p)()\ncalls()\n",
                 (void *)called_back);
        CHECK(run(script) == 0);
    }
    CHECK(finalize() == 0);
}

static void *allocate_for_ever(void *unused) {
    for (;;)
        free(keep(malloc(40)));
    return unused;
}

int main(int argc, char **argv) {
    start(allocate_for_ever, NULL);
    for (int runs = 2; runs > 0; runs--) {
        void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
        CHECK(library != NULL);
        for (int run = 0; run < runs; run++)
            run_script(library, argc > 2);
        dlclose(library);
    }
    kept = malloc(4000000);
    return 0;
}

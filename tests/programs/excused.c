/* Leaks that the program excuses through LeakSanitizer's interface. Built with that sanitizer, it is its own control.
 */
#include "hidden.h"

#include <dlfcn.h>
#include <sys/wait.h>

#define WEAK(name, symbol) name __asm__("__lsan_" symbol) __attribute__((weak))
void WEAK(lsan_ignore(const void *block), "ignore_object");
void WEAK(lsan_disable(void), "disable");
void WEAK(lsan_enable(void), "enable");
void WEAK(lsan_add_root(const void *start, size_t size), "register_root_region");
void WEAK(lsan_remove_root(const void *start, size_t size), "unregister_root_region");
int WEAK(lsan_check(void), "do_recoverable_leak_check");

const char *own_suppressions(void) __asm__("__lsan_default_suppressions");
const char *own_suppressions(void) {
    return "# known\nleak:never_called\nleak:make_table\n";
}

FRAME void **owner(size_t size, size_t owned_size) {
    void **block = blank(size);
    block[0] = blank(owned_size);
    return block;
}

FRAME void make_table(void) {
    keep(owner(1000, 2000));
}

FRAME void suppressed(void) {
    make_table();
    keep(blank(64));
}

FRAME void suppressed_in_child(void) {
    pid_t child = fork();
    if (!child) {
        make_table();
        wipe_stack();
        exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
}

FRAME void ignored(void) {
    lsan_ignore(owner(100, 200));
    lsan_ignore((char *)owner(100000, 300) + 50000);
    lsan_ignore((char *)blank(400) + 399);
    lsan_ignore(NULL);
    lsan_ignore(&arguments);
    keep(blank(64));
}

/* The later blocks have the first one's address, size and stack, and the last has a lock. */
FRAME void ignored_then_freed(void) {
    for (size_t i = 0; i < opaque(3); i++) {
        pthread_mutex_t *block = keep(malloc(64));
        memset(block, 0, 64);
        if (i == 0)
            lsan_ignore(block);
        if (i < 2)
            free(block);
        else
            CHECK(pthread_mutex_lock(block) == 0 && pthread_mutex_unlock(block) == 0);
    }
}

static pthread_barrier_t barrier;

FRAME void *lose_in_turn(void *unused) {
    pthread_barrier_wait(&barrier);
    keep(blank(64));
    wipe_stack();
    return unused;
}

FRAME void disabled(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t other = start(lose_in_turn, NULL);
    lsan_disable();
    lsan_disable();
    for (int i = 0; i < 3; i++)
        free(keep(blank(100)));
    lsan_enable();
    pthread_barrier_wait(&barrier);
    join(other);
    void **kept = keep(realloc(blank(200), 5000));
    lsan_enable();
    kept[0] = blank(300);
    keep(blank(32));
}

/* The tables are lost, but what the registered one points to is not. */
FRAME void root_regions(void) {
    void **tables[] = {owner(16, 1000), owner(16, 64)};
    lsan_add_root(tables[0], 16);
    lsan_add_root(tables[0], 16);
    lsan_add_root(tables[1], 16);
    lsan_remove_root(tables[0], 16);
    lsan_remove_root(tables[1], 16);
}

FRAME void in_plugin(void) {
    void (*lose)(void) = (void (*)(void))dlsym(dlopen(arguments[2], RTLD_NOW), "lose_on_purpose");
    CHECK(lose != NULL);
    lose();
    keep(blank(64));
}

FRAME void looks(void) {
    printf("%d %d %d\n", !!lsan_ignore, !!dlsym(RTLD_DEFAULT, "__lsan_disable"), lsan_ignore ? lsan_check() : -1);
}

int main(int argc, char **argv) {
    static const struct test_case cases[] = {
        CASE(suppressed), CASE(suppressed_in_child), CASE(ignored),   CASE(ignored_then_freed),
        CASE(disabled),   CASE(root_regions),        CASE(in_plugin), CASE(looks)};
    int status = run_case(cases, COUNT(cases), argc, argv);
    wipe_stack();
    return status;
}

/* Calls the functions that have other code under each of glibc's versions, and prints what tells them apart. A test
 * binds them to a version with .symver lines in VERSIONS. */
#include "cases.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#ifdef VERSIONS
__asm__(VERSIONS);
#endif

int register_destructor(void (*destructor)(void *), void *object, void *owner) __asm__("__cxa_thread_atexit_impl");
extern void *this_module __asm__("__dso_handle");

static void print_spawn(const char *name, int error) {
    wait(NULL);
    printf("%s: %s\n", name, strerror(error));
}

static void spawn_text(void) {
    static const char text[] = "echo a shell ran it\n";
    char path[] = "./text", *words[] = {path, NULL};
    pid_t child;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    CHECK(write(fd, text, strlen(text)) > 0 && close(fd) == 0);
    print_spawn("posix_spawn", posix_spawn(&child, path, NULL, NULL, words, words + 1));
    print_spawn("posix_spawnp", posix_spawnp(&child, path, NULL, NULL, words, words + 1));
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition;

static void *wake(void *all) {
    pthread_mutex_lock(&mutex);
    CHECK((all ? pthread_cond_broadcast(&condition) : pthread_cond_signal(&condition)) == 0);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

/* An old condition is a pointer, so the new code would wait, or wake, at the wrong address. */
static void use_condition(void) {
    struct timespec late = deadline(CLOCK_REALTIME, 60000);
    pthread_mutex_lock(&mutex);
    pthread_t waker = start(wake, NULL);
    printf("pthread_cond_wait: %d\n", pthread_cond_wait(&condition, &mutex));
    join(waker);
    waker = start(wake, &condition);
    printf("pthread_cond_timedwait: %d\n", pthread_cond_timedwait(&condition, &mutex, &late));
    join(waker);
    pthread_mutex_unlock(&mutex);
    uintptr_t words[sizeof(condition) / sizeof(uintptr_t)], rest = 0;
    memcpy(words, &condition, sizeof(words));
    for (size_t i = 1; i < COUNT(words); i++)
        rest |= words[i];
    printf("the condition is %s\n", rest ? "a structure" : "a pointer");
}

static void destroy(void *text) {
    puts(text);
}

/* It makes its calls before a line of input too, so that an attach finds them bound. */
FRAME void all(void) {
    spawn_text();
    use_condition();
    puts("ready");
    getchar();
    spawn_text();
    use_condition();
    register_destructor(destroy, "a thread-local was destroyed", &this_module);
    quick_exit(7);
}

MAIN(CASE(all))

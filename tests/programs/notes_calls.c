/* Defines each function in NAMES. At its first call it makes a folder of that name in FOLDER, and every call goes on to
 * the next definition with its arguments as they are. It needs gcc. */
#ifdef NAMES
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { STACK_ARGUMENT_BYTES = 128 };

static void *note(const char *path) {
    const char *name = strrchr(path, '/') + 1;
    int error = errno;
    mkdir(path, 0700);
#ifdef __x86_64__
    /* Before glibc 2.36, dlsym finds the conditions of LinuxThreads. */
    int has_older = !strncmp(name, "pthread_cond_", 13) && !strstr(name, "clock");
#else
    int has_older = 0;
#endif
    void *next = has_older ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : dlsym(RTLD_NEXT, name);
    errno = error;
    return next;
}

#define NOTES(name)                                                                                                    \
    void *notes_##name(long first, ...) __asm__(#name);                                                                \
    void *notes_##name(long first, ...) {                                                                              \
        static void *next;                                                                                             \
        void *arguments = __builtin_apply_args();                                                                      \
        next = next ?: note(FOLDER #name);                                                                             \
        __builtin_return(__builtin_apply(next, arguments, STACK_ARGUMENT_BYTES));                                      \
    }

NAMES
#endif

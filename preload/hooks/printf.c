/* printf's family. Nothing tells beforehand how much a call will write, so one that finds little room is recorded. */
#include "preload/hooks/stdio.h"
#include "preload/hooks/wrapper.h"
#include "preload/life/image.h"
#include "preload/state/host.h"
#include "preload/sys/self.h"

#include <dlfcn.h>
#include <stdarg.h>

enum { USUAL_MOST_BYTES = 256 };

/* What recent calls have written at most. Threads race for it, which only moves the guess. */
static int most_bytes = USUAL_MOST_BYTES;

static bool may_block(long stream) {
    return stdio_may_block((const FILE *)stream, NULL, (size_t)PEEK(most_bytes));
}

static void note_length(int bytes) {
    int old_bytes = PEEK(most_bytes);
    if (UNLIKELY(bytes > old_bytes || old_bytes > USUAL_MOST_BYTES))
        STORE(most_bytes, MAX(MIN(bytes, BUFSIZ), old_bytes - 1));
}

WAITS_IF(vfprintf, vfprintf, WAIT_WRITE, ON_STREAM(a), may_block(a))
WAITS_IF(__vfprintf_chk, vfprintf, WAIT_WRITE, ON_STREAM(a), may_block(a))
WAITS_IF(vprintf, vprintf, WAIT_WRITE, ON_STREAM(stdout), may_block((long)stdout))
WAITS_IF(__vprintf_chk, vprintf, WAIT_WRITE, ON_STREAM(stdout), may_block((long)stdout))
TRANSFERS(vdprintf, WAIT_WRITE)
TRANSFERS_AS(__vdprintf_chk, vdprintf, WAIT_WRITE)

#define UNPACK(...) __VA_ARGS__

/* Variable arguments cannot be passed on, so the wrapper calls the function's twin that takes a list. The exported name
 * is a jump, which can be pointed past the wrapper at a library that replaces the function itself. */
#define PRINTS(name, label, twin, on, condition, parameters, arguments)                                                \
    REAL_DECLARE(name);                                                                                                \
    static int wrap_##name(UNPACK parameters, ...) {                                                                   \
        va_list list;                                                                                                  \
        WAIT_DECLARE();                                                                                                \
        if (condition)                                                                                                 \
            wait_begin(&wait, CALLER(#label), WAIT_WRITE, on);                                                         \
        va_start(list, format);                                                                                        \
        int result = ((int (*)(UNPACK parameters, va_list))real_function(&real_##twin))(UNPACK arguments, list);       \
        va_end(list);                                                                                                  \
        note_length(result);                                                                                           \
        return result;                                                                                                 \
    }                                                                                                                  \
    __attribute__((used)) HIDDEN void *target_##name = wrap_##name;                                                    \
    CPU_EXPORT_JUMP(name, target_##name);

#define PRINTERS(ROW)                                                                                                  \
    ROW(fprintf, fprintf, vfprintf, ON_STREAM(file), may_block((long)file), (FILE * file, const char *format),         \
        (file, format))                                                                                                \
    ROW(__fprintf_chk, fprintf, __vfprintf_chk, ON_STREAM(file), may_block((long)file),                                \
        (FILE * file, int flag, const char *format), (file, flag, format))                                             \
    ROW(printf, printf, vprintf, ON_STREAM(stdout), may_block((long)stdout), (const char *format), (format))           \
    ROW(__printf_chk, printf, __vprintf_chk, ON_STREAM(stdout), may_block((long)stdout),                               \
        (int flag, const char *format), (flag, format))                                                                \
    ROW(dprintf, dprintf, vdprintf, ON_DESCRIPTOR(fd), true, (int fd, const char *format), (fd, format))               \
    ROW(__dprintf_chk, dprintf, __vdprintf_chk, ON_DESCRIPTOR(fd), true, (int fd, int flag, const char *format),       \
        (fd, flag, format))

PRINTERS(PRINTS)

/* Loaded late, the library has not looked at the host yet, and has only glibc after it. */
static void spare(void **target, const struct real *real, const struct real *twin) {
    if (self_is_late ? real_function(real) != dlsym(RTLD_NEXT, real->name)
                     : !range_contains(&host.libc, (uintptr_t)real_function(real)) ||
                           !range_contains(&host.libc, (uintptr_t)real_function(twin)))
        STORE(*target, real_function(real));
}

__attribute__((constructor)) static void spare_replacements(void) {
    image_start();
#define SPARE(name, label, twin, ...) spare(&target_##name, &real_##name, &real_##twin);
    PRINTERS(SPARE)
}

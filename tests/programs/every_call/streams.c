/* The calls of stdio. */
#include "rows.h"

#include <stdarg.h>

static int print_list(int which, FILE *file, const char *format, ...) {
    va_list list;
    va_start(list, format);
    int result = which == 0   ? vprintf(format, list)
                 : which == 1 ? __vprintf_chk(1, format, list)
                 : which == 2 ? vfprintf(file, format, list)
                 : which == 3 ? __vfprintf_chk(file, 1, format, list)
                 : which == 4 ? vdprintf(fileno(file), format, list)
                              : __vdprintf_chk(fileno(file), 1, format, list);
    va_end(list);
    return result;
}

/* More of each class than there are registers. */
#define MANY                                                                                                           \
    "%d%d%d%d%d%d%d%d%s %g%g%g%g%g%g%g%g%g%Lg\n", 1, 2, 3, 4, 5, 6, 7, 8, "9", 1., 2., 3., 4., 5., 6., 7., 8., 9., 0.L

FRAME void printing(void) {
    IS(21, printf(MANY));
    IS(21, __printf_chk(1, MANY));
    IS(21, fprintf(stdout, MANY));
    IS(21, __fprintf_chk(stdout, 1, MANY));
    IS(21, dprintf(STDOUT_FILENO, MANY));
    IS(21, __dprintf_chk(STDOUT_FILENO, 1, MANY));
    for (int which = 0; which < 6; which++)
        IS(21, print_list(which, stdout, MANY));
    IS(5, (errno = EPERM, printf("%.4m\n")));
    IS(3, fwrite("abcdef", 2, 3, stdout));
    IS(2, fwrite_unlocked("ghijkl", 3, 2, stdout));
    IS(1, fputs("mn", stdout) >= 0);
    IS(1, fputs_unlocked("op", stdout) >= 0);
    IS('q', fputc('q', stdout));
    IS('r', putc('r', stdout));
    IS('s', putchar('s'));
    IS('t', __overflow(stdout, 't'));
    IS(1, puts("uv") >= 0);
    FILE *file = fopen("text", "w");
    IS(1, (fputc('a', file), fflush(file), status_of(fileno(file)).st_size));
    IS(2, (fputc('b', file), fflush_unlocked(file), status_of(fileno(file)).st_size));
    IS(2, (fputc('c', file), fflush(stdout), fflush_unlocked(stdout), status_of(fileno(file)).st_size));
    IS(3, (fflush(NULL), status_of(fileno(file)).st_size));
    IS(0, fclose(file));
    file = fopen64("/dev/full", "w");
    FAILS(ENOSPC, (fputc('c', file), fclose(file)));
}

static void *try_stream(void *file) {
    return (void *)(intptr_t)(ftrylockfile(file) != 0);
}

FRAME void reading(void) {
    char *line = NULL;
    size_t size = 0;
    CHECK(dup2(digits(), STDIN_FILENO) == STDIN_FILENO);
    FILE *file;
/* Once with an empty buffer, and once with a full one. */
#define READS(expected, call)                                                                                          \
    file = fopen("digits", "r"), IS(expected, call), rewind(file), (void)ungetc(fgetc(file), file), IS(expected, call)
    READS(2, strlen(fgets(out.bytes, 3, file)));
    READS(3, strlen(fgets_unlocked(out.bytes, 4, file)));
    READS(4, strlen(__fgets_chk(out.bytes, sizeof(out.bytes), 5, file)));
    READS(5, strlen(__fgets_unlocked_chk(out.bytes, sizeof(out.bytes), 6, file)));
    READS(3, fread(out.bytes, 2, 3, file));
    READS(4, fread_unlocked(out.bytes, 2, 4, file));
    READS(3, __fread_chk(out.bytes, sizeof(out.bytes), 3, 3, file));
    READS(4, __fread_unlocked_chk(out.bytes, sizeof(out.bytes), 3, 4, file));
    READS(11, getline(&line, &size, file));
    READS(15, getdelim(&line, &size, ';', file));
    READS(6, __getdelim(&line, &size, '5', file));
    IS(0, strcmp(line, "012345"));
    READS('0', fgetc(file));
    READS('0', getc(file));
    IS('0', __uflow(stdin));
    IS('1', getchar());
    IS(1, (flockfile(file), join(start(try_stream, file))));
    IS(0, (funlockfile(file), join(start(try_stream, file))));
}

MAIN(CASE(printing), CASE(reading))

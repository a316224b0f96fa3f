/* stdio's calls to read and write are inside libc, where no wrapper sees them. These look at the stream's buffer, and
 * record only a call that it cannot serve. */
#include "preload/hooks/stdio.h"

#include "preload/hooks/lock.h"
#include "preload/sys/private_fds.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static int attempt(void *stream);

static bool looks_busy(const void *stream) {
    return stdio_is_taken(stream);
}

/* flockfile returns nothing, and never fails. */
static const struct lock_family streams = {WAIT_MUTEX, .busy = EBUSY, .attempt = attempt, .looks_busy = looks_busy,
                                           .has_no_result = true};
static const struct lock_family tried_streams = {.kind = WAIT_MUTEX};

LOCKS(flockfile, streams)
TRIES(ftrylockfile, tried_streams)
UNLOCKS(funlockfile)

static int attempt(void *stream) {
    return REAL(ftrylockfile)(stream) ? EBUSY : 0;
}

/* Another thread may be using the stream, so these go by the numbers and never follow its pointers without its lock. */
static size_t buffered(long stream) {
    const FILE *file = (const FILE *)stream;
    return stdio_is_taken(file) ? 0 : (size_t)(PEEK(file->_IO_read_end) - PEEK(file->_IO_read_ptr));
}

static bool lacks_bytes(long stream, long size, long count) {
    return buffered(stream) < (size_t)size * (size_t)count;
}

static bool lacks_line(long stream, long delimiter, size_t limit) {
    FILE *file = (FILE *)stream;
    if (buffered(stream) >= limit)
        return false;
    if (!buffered(stream) || REAL(ftrylockfile)(file) != 0)
        return true;
    bool found = memchr(file->_IO_read_ptr, (int)delimiter, buffered(stream));
    REAL(funlockfile)(file);
    return !found;
}

static bool lacks_text(long stream, long size) {
    return lacks_line(stream, '\n', (size_t)(int)size - 1);
}

static bool has_output(long stream) {
    const FILE *file = (const FILE *)stream;
    return !file || PEEK(file->_IO_write_ptr) != PEEK(file->_IO_write_base) || stdio_is_taken(file);
}

static bool lacks_room(long stream, long bytes, long size, long count) {
    return stdio_may_block((const FILE *)stream, (const void *)bytes, (size_t)size * (size_t)count);
}

static bool lacks_room_for_text(long stream, long text) {
    return stdio_may_block((const FILE *)stream, (const void *)text, strlen((const char *)text));
}

INLINE bool lacks_room_for(long stream, long character) {
    return stdio_may_block((const FILE *)stream, (char)character == '\n' ? NULL : " ", 1);
}

WAITS_IF(fgets, fgets, WAIT_READ, ON_STREAM(c), lacks_text(c, b))
WAITS_IF(fgets_unlocked, fgets, WAIT_READ, ON_STREAM(c), lacks_text(c, b))
WAITS_IF(__fgets_chk, fgets, WAIT_READ, ON_STREAM(d), lacks_text(d, c))
WAITS_IF(__fgets_unlocked_chk, fgets, WAIT_READ, ON_STREAM(d), lacks_text(d, c))
WAITS_IF(getline, getline, WAIT_READ, ON_STREAM(c), lacks_line(c, '\n', SIZE_MAX))
WAITS_IF(getdelim, getdelim, WAIT_READ, ON_STREAM(d), lacks_line(d, c, SIZE_MAX))
WAITS_IF(__getdelim, getline, WAIT_READ, ON_STREAM(d), lacks_line(d, c, SIZE_MAX))
WAITS_IF(fread, fread, WAIT_READ, ON_STREAM(d), lacks_bytes(d, b, c))
WAITS_IF(fread_unlocked, fread, WAIT_READ, ON_STREAM(d), lacks_bytes(d, b, c))
WAITS_IF(__fread_chk, fread, WAIT_READ, ON_STREAM(e), lacks_bytes(e, c, d))
WAITS_IF(__fread_unlocked_chk, fread, WAIT_READ, ON_STREAM(e), lacks_bytes(e, c, d))
WAITS_IF(fgetc, fgetc, WAIT_READ, ON_STREAM(a), !buffered(a))
WAITS_IF(getc, getc, WAIT_READ, ON_STREAM(a), !buffered(a))
WAITS_IF(getchar, getchar, WAIT_READ, ON_STREAM(stdin), !buffered((long)stdin))

WAITS_IF(fwrite, fwrite, WAIT_WRITE, ON_STREAM(d), lacks_room(d, a, b, c))
WAITS_IF(fwrite_unlocked, fwrite, WAIT_WRITE, ON_STREAM(d), lacks_room(d, a, b, c))
WAITS_IF(fputs, fputs, WAIT_WRITE, ON_STREAM(b), lacks_room_for_text(b, a))
WAITS_IF(fputs_unlocked, fputs, WAIT_WRITE, ON_STREAM(b), lacks_room_for_text(b, a))
WAITS_IF(puts, puts, WAIT_WRITE, ON_STREAM(stdout), stdio_may_block(stdout, NULL, strlen((const char *)a) + 1))
WAITS_IF(fputc, fputc, WAIT_WRITE, ON_STREAM(b), lacks_room_for(b, a))
WAITS_IF(putc, putc, WAIT_WRITE, ON_STREAM(b), lacks_room_for(b, a))
WAITS_IF(putchar, putchar, WAIT_WRITE, ON_STREAM(stdout), lacks_room_for((long)stdout, a))
WAITS_IF(fflush, fflush, WAIT_WRITE, ON_STREAM(a), has_output(a))
WAITS_IF(fflush_unlocked, fflush, WAIT_WRITE, ON_STREAM(a), has_output(a))

/* A stream may be closed while it is locked. */
ANY_WRAPPER(fclose) {
    if (process.recording && local.image == process.image && local.thread && local.entry->held_count)
        locks_end((uintptr_t)a);
    long result = has_output(a) ? wait_call(CALLER("fclose"), &real_fclose, WAIT_WRITE, ON_STREAM(a), ANY_ARGUMENTS)
                                : ANY_REAL(fclose)(ANY_ARGUMENTS);
    return private_fds_after_close(result);
}

/* The inline forms of getc_unlocked and putc_unlocked call these. */
WAITS_IF(__uflow, getc, WAIT_READ, ON_STREAM(a), true)
WAITS_IF(__overflow, putc, WAIT_WRITE, ON_STREAM(a), true)

WAITS(fopen, WAIT_FILE)
WAITS_AS(fopen64, fopen, WAIT_FILE)

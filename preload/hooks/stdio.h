/* Tells from a stream's fields whether a call on it may block. Another thread may be using it, so it is only a guess.
 */
#pragma once

#include "preload/calls/wait.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Whether another thread has the stream's lock. */
INLINE bool stdio_is_taken(const FILE *file) {
    const struct {
        int word, depth;
        pthread_t owner;
    } *lock = file->_flags & _IO_USER_LOCK ? NULL : (const void *)file->_lock;
    return lock && UNLIKELY(PEEK(lock->word)) && PEEK(lock->owner) != pthread_self();
}

/* A call on a stream waits for its lock, or else for its descriptor. */
INLINE struct wait_target stdio_target(const FILE *file) {
    return !file ? ON_NOTHING : stdio_is_taken(file) ? (struct wait_target){file, -1} : ON_DESCRIPTOR(file->_fileno);
}

#define ON_STREAM(stream) stdio_target((const FILE *)(stream))

/* A stream that is flushed by lines never seems to have room, and needs a look at the bytes. They may be NULL. */
INLINE bool stdio_may_block(const FILE *file, const void *bytes, size_t size) {
    enum { BY_LINES = 0x200 };
    const char *next = PEEK(file->_IO_write_ptr);
    bool fits =
        PEEK(file->_IO_write_end) - next >= (long)size ||
        (file->_flags & BY_LINES && bytes && PEEK(file->_IO_buf_end) - next > (long)size && !memchr(bytes, '\n', size));
    return !fits || stdio_is_taken(file);
}

/* Tells from a stream's fields whether a call on it may block. Another thread may be using it, so it is only a guess.
 */
#pragma once

#include "preload/sys/compiler.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

/* Whether another thread has the stream's lock. */
INLINE bool stdio_is_taken(const FILE *file) {
    const struct {
        int word, depth;
        pthread_t owner;
    } *lock = file->_flags & _IO_USER_LOCK ? NULL : (const void *)file->_lock;
    return lock && UNLIKELY(PEEK(lock->word)) && PEEK(lock->owner) != pthread_self();
}

INLINE bool stdio_may_block(const FILE *file, size_t size) {
    return PEEK(file->_IO_write_end) - PEEK(file->_IO_write_ptr) < (long)size || stdio_is_taken(file);
}

/* Where each version of CPython keeps what the library reads, in a 64-bit build with a GIL. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Offsets in bytes; -1 where a version has no such field. */
struct python_version {
    uint8_t minor;
    struct {
        int16_t frame, c_frame;
        int16_t first_c_frame; /* only where its `previous` is never set */
    } state;                   /* PyThreadState */
    struct {
        int16_t frame, previous;
    } c_frame; /* lies on the native stack of each call of the evaluator */
    struct {
        int16_t previous, code, place, is_entry, owner;
        bool has_index; /* its place is an int that counts instructions, and not the address of one */
    } frame;
    struct {
        int16_t name, file, first_line, lines, first_traceable;
        int16_t bytes; /* of its fixed part, which the instructions follow */
    } code;
    struct {
        int16_t ascii, others;
    } text; /* the characters of a compact string */
};

/* NULL for a version that is not known. */
const struct python_version *versions_find(unsigned minor);

/* These have not changed. */
enum {
    PYTHON_TYPE_AT = 8,
    PYTHON_LENGTH_AT = 16,
    PYTHON_BYTES_AT = 32,
    PYTHON_TEXT_FLAGS_AT = 32,
    PYTHON_OWNED_BY_C = 3
};

#define PYTHON_FIELD(type, object, offset) (*(const __typeof__(type) *)((const char *)(object) + (offset)))

struct python_type {
    uintptr_t head[4];
    intptr_t bytes, item_bytes;
    void (*destroy)(void *object);
};

struct python_gil {
    unsigned long interval_us;
    const void *last_holder;
    int is_locked;
    unsigned long switches;
    pthread_cond_t freed; /* is signalled as a thread drops it */
    pthread_mutex_t mutex;
    pthread_cond_t taken; /* and as one takes it */
    pthread_mutex_t switch_mutex;
};

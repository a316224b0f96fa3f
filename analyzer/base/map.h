/* Additions to uthash, for records whose handle is named `hh`. Keys are hashed as bytes, so they must have no padding.
 */
#pragma once

#include <stddef.h>
#include <uthash.h>

/* The length of a key made of the adjacent members from `first` to `last`. */
#define MAP_KEY_BYTES(record, first, last)                                                                             \
    (offsetof(__typeof__(*(record)), last) + sizeof(__typeof__((record)->last)) -                                      \
     offsetof(__typeof__(*(record)), first))

/* Empties the map, and passes each record to `destroy`. */
#define MAP_DESTROY(head, destroy)                                                                                     \
    do {                                                                                                               \
        __typeof__(head) map_record = (head);                                                                          \
        HASH_CLEAR(hh, head);                                                                                          \
        for (__typeof__(head) map_next; map_record; map_record = map_next) {                                           \
            map_next = map_record->hh.next;                                                                            \
            destroy(map_record);                                                                                       \
        }                                                                                                              \
    } while (0)

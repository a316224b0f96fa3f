#pragma once

#include <glib.h>

/* `each` points to every element of a GArray in turn. */
#define ARRAY_EACH(type, array, each)                                                                                  \
    for (__typeof__(type) *(each) = (__typeof__(type) *)(void *)(array)->data,                                         \
                          *each##_end = (each) ? (each) + (array)->len : (each);                                       \
         (each) != each##_end; (each)++)

/* `each` is every pointer of a GPtrArray in turn. */
#define POINTERS_EACH(type, array, each)                                                                               \
    for (__typeof__(type) **each##_at = (__typeof__(type) **)(array)->pdata, *(each);                                  \
         each##_at && each##_at != (__typeof__(type) **)(array)->pdata + (array)->len && ((each) = *each##_at);        \
         each##_at++)

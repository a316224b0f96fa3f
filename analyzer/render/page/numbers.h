/* Lists of millions of numbers in the page's data. jansson would allocate each number and print it with snprintf, so
 * a list is kept as text, in a string that numbers_dump replaces with the list. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

GString *numbers_create(void);
void numbers_add(GString *numbers, int64_t number);

/* Frees `numbers`. */
json_t *numbers_finish(GString *numbers);

/* Compact JSON, with the lists spelt out. */
GString *numbers_dump(json_t *data);

/* Lists of millions of numbers in the page's data. jansson would allocate each number and print it with snprintf, so
 * a list is one string, "1,2,3", which js/main.js parses. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

void numbers_add(GString *numbers, int64_t number);

/* Frees `numbers`. */
json_t *numbers_finish(GString *numbers);

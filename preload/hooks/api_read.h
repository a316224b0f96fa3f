/* The library's side of prof_read_*. `size` is that of the structure in the program's version of prof.h. */
#pragma once

#include "include/prof.h"

int api_read_counter(const char *name, struct prof_counter *counter, size_t size);
size_t api_read_counters(struct prof_counter *counters, size_t capacity, size_t size);
int api_read_totals(int own_thread, struct prof_totals *totals, size_t size);
int api_read_settings(struct prof_settings *result, size_t size);

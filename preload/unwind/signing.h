/* Hides return address signing from libunwind, which before 1.8 gives up at the unwind instruction that announces it.
 * The walk strips every return address anyway. */
#pragma once

#include <libunwind.h>

/* What is left of one function's unwind instructions. */
struct signing_filter {
    const uint8_t *next, *end;
};

/* `info` is from a search that was asked for unwind information. */
void signing_filter_init(struct signing_filter *filter, const unw_proc_info_t *info);

/* The word that libunwind is to see at `address`. It reads the instructions in order. */
unw_word_t signing_filter_read(struct signing_filter *filter, unw_word_t address);

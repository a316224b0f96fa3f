/* A thread's share of waits/causes.h and waits/channels.h. */
#pragma once

#include "include/ledger/rows.h"

struct causes {
    uint64_t unexamined_ns; /* of brief waits, since the last look back */
    struct {
        uint64_t since_ns, until_ns;
        uint32_t stack;
    } timeouts; /* the latest run of waits that timed out */
    struct {
        uintptr_t address;
        uint32_t stack, group;
    } object;        /* of the wait that was looked back on last */
    uintptr_t taken; /* the same address, until the thread signals it or waits on it again */
};

enum { CHANNELS_KNOWN = 4 };

struct channels {
    struct known_channel {
        int32_t descriptor; /* plus one */
        uint32_t stack;
        uint32_t channel, trusted_ns;
        uint64_t until_ns;
        struct channels_row *row;
    } known[CHANNELS_KNOWN];
    uint64_t spent_ns; /* see may_ask */
    uint64_t poll_ns;  /* of a poll that has yet to show what it waited for */
    uint32_t poll_stack;
    uint32_t next; /* of `known`, to be replaced */
};

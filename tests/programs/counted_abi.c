/* What prof.h compiles to, spelt out in numbers, since a program is not rebuilt when the library changes. */
#include "cases.h"

enum { BEGIN = 1, END, COUNT_CALL, POOL_ADD, POOL_REMOVE, PAUSE, SNAPSHOT, COUNTER, COUNTERS, TOTALS, SETTINGS };

static void **table;
#define CALL(slot, a, b, c) ((int (*)(long, long, long))table[slot])((long)(a), (long)(b), (long)(c))

static void record(void) {
    uint64_t scope[9] = {[8] = 77};
    for (int i = 0; i < 2; i++) {
        CALL(BEGIN, scope, "void name(int)", "name");
        keep(malloc(100));
        usleep(1000);
        CALL(END, scope, 0, 0);
    }
    CHECK(scope[8] == 77);
    CALL(COUNT_CALL, "name", 0, 0);
    CALL(POOL_ADD, "name", 1, 30);
    CALL(POOL_ADD, "name", 2, 4);
    CALL(POOL_REMOVE, 2, 0, 0);
}

static void every_call(void) {
    uint64_t words[13];
    CHECK(confstr(0x70726f66, (char *)&table, 8) == 8 && (size_t)table[0] >= 96);
    record();

    CHECK(CALL(COUNTER, "name", words, 104) == 0 && CALL(COUNTERS, words, 1, 104) == 1);
    CHECK(!strcmp((char *)words[0], "name") && !strcmp((char *)&words[1], "counted_abi") && (int)words[3] == getpid());
    CHECK(words[4] == 5 && words[6] == words[5] / 2 && words[7] < words[5] && words[8] >= 2000000);
    CHECK(words[9] == 234 && words[10] == 1 && words[11] == 30 && words[12] == 0);

    free(keep(malloc(1000)));
    CHECK(CALL(TOTALS, 0, words, 64) == 0 && words[0] == 3 && words[1] == 1200 && words[2] == 2 && words[3] == 200);
    CHECK(words[4] == 1200 && words[5] >= 2000000 && words[6] == 0 && words[7] == 1);

    CALL(PAUSE, 1, 0, 0);
    CHECK(CALL(SETTINGS, words, 96, 0) == 0 && strstr((char *)words[1], ".json") && words[2] == 0 && words[3] == 1);
    CHECK((words[4] & 15) == 15 && words[6] == 99 && words[11] == 1024);
    CHECK(CALL(SNAPSHOT, "snapshot.json", 0, 0) == 0 && access("snapshot.json", R_OK) == 0);
}

MAIN(CASE(every_call))

/* Changes come out of a journal as they went in. */
#include "common/journal_code.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { CHANGES = 300000, LOOP_START = 100000, PER_WRITE = 70001 };

static uint64_t words[CHANGES];
static uint16_t codes[CHANGES * JOURNAL_MOST_CODES_PER_CHANGE];

/* First in no order, and then in a loop. Returns the number of codes. */
static size_t encode(size_t *loop_codes) {
    static struct journal_coder coder;
    unsigned short seed[3] = {1, 2, 3};
    size_t written = 0, count = 0;
    for (size_t i = 0; i < CHANGES; i++) {
        words[i] = 1 + (i < LOOP_START ? (uint64_t)nrand48(seed) % 20000 << 30 : i % 60);
        size_t before = count;
        count = journal_encode(&coder, (union journal_change){.word = words[i]}, codes + written, count);
        *loop_codes += i < LOOP_START ? 0 : count - before;
        written += i % PER_WRITE ? 0 : count;
        count = i % PER_WRITE ? count : 0;
    }
    return written + count;
}

static size_t count_right_changes(size_t code_count) {
    static struct journal_coder coder;
    coder = (struct journal_coder){0};
    const uint16_t *cursor = codes;
    size_t count = 0;
    for (union journal_change change; journal_decode(&coder, &cursor, codes + code_count, &change);)
        assert_int_equal(change.word, words[count++]);
    return count;
}

TEST(a_journal_gives_its_changes_back_and_a_cut_one_its_first) {
    size_t loop_codes = 0, code_count = encode(&loop_codes);
    assert_int_equal(count_right_changes(code_count), CHANGES);
    assert_in_range(loop_codes, 1, 1000);
    assert_int_equal(count_right_changes(2 * JOURNAL_MOST_CODES_PER_CHANGE - 1), 1);
}

UNIT_MAIN(UNIT(a_journal_gives_its_changes_back_and_a_cut_one_its_first))

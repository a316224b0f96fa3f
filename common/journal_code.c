#include "common/journal_code.h"

#include <string.h>

enum { RECENT = 1 << JOURNAL_RECENT_BITS, CODE_NEW = RECENT, CODES_PER_WORD = 4 }; /* a count is added to CODE_NEW */

static uint16_t place_of(uint64_t word) {
    return (uint16_t)(word * 0x9e3779b97f4a7c15ULL >> (64 - JOURNAL_RECENT_BITS));
}

static void learn(struct journal_coder *coder, uint16_t place) {
    coder->predictions[coder->context] = place;
    coder->context = (uint16_t)((coder->last * 31U + place) % RECENT);
    coder->last = place;
}

size_t journal_encode(struct journal_coder *coder, union journal_change change, uint16_t *codes, size_t count) {
    uint16_t place = place_of(change.word);
    bool may_count_on = count && coder->predicted && coder->predicted < UINT16_MAX - CODE_NEW;
    uint16_t predicted = 0;
    if (coder->recent[place] != change.word) {
        coder->recent[place] = change.word;
        codes[count++] = CODE_NEW;
        memcpy(codes + count, &change.word, sizeof(change.word));
        count += CODES_PER_WORD;
    } else if (coder->predictions[coder->context] != place) {
        codes[count++] = place;
    } else {
        predicted = may_count_on ? coder->predicted + 1 : 1;
        count += !may_count_on;
        codes[count - 1] = CODE_NEW + predicted;
    }
    coder->predicted = predicted;
    learn(coder, place);
    return count;
}

bool journal_decode(struct journal_coder *coder, const uint16_t **cursor, const uint16_t *end,
                    union journal_change *change) {
    if (!coder->predicted && *cursor == end)
        return false;
    uint16_t code = coder->predicted ? CODE_NEW + coder->predicted : *(*cursor)++;
    uint16_t place = code;
    if (code > CODE_NEW) {
        coder->predicted = code - CODE_NEW - 1;
        place = coder->predictions[coder->context];
    } else if (code == CODE_NEW) {
        if (end - *cursor < CODES_PER_WORD)
            return false;
        memcpy(&change->word, *cursor, sizeof(change->word));
        *cursor += CODES_PER_WORD;
        place = place_of(change->word);
        coder->recent[place] = change->word;
    }
    change->word = coder->recent[place];
    learn(coder, place);
    return true;
}

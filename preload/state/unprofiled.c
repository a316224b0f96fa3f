#include "preload/state/unprofiled.h"

#include "preload/state/state.h"
#include "preload/sys/ledger.h"
#include "preload/sys/slow_path.h"

#include <string.h>

enum { MAX_NAMED = 64 };

static WIPED struct {
    struct ledger_unprofiled *rows[MAX_NAMED + UNPROFILED_CAUSES];
    size_t count;
} unprofiled;

static struct ledger_unprofiled *find(const char *program, enum unprofiled_cause cause) {
    for (size_t i = 0; i < unprofiled.count; i++) {
        struct ledger_unprofiled *row = unprofiled.rows[i];
        if (row->cause == cause && !strcmp(ledger_view_text(ledger_view(), row->program).bytes, program))
            return row;
    }
    if (*program && unprofiled.count >= MAX_NAMED)
        return find("", cause);
    uint32_t name = ledger_add_string(program);
    uint32_t ref = name ? LEDGER_ADD(RECORD_UNPROFILED, struct ledger_unprofiled) : 0;
    if (!ref)
        return NULL;
    struct ledger_unprofiled *row = unprofiled.rows[unprofiled.count++] = ledger_at(ref);
    row->program = name;
    row->cause = cause;
    return row;
}

void unprofiled_count(const char *program, enum unprofiled_cause cause, int change) {
    if (!process.recording)
        return;
    SLOW_PATH_SCOPE();
    struct ledger_unprofiled *row = find(program, cause);
    if (row)
        row->count += (uint64_t)change;
}

bool unprofiled_any(void) {
    for (size_t i = 0; i < unprofiled.count; i++)
        if (unprofiled.rows[i]->count)
            return true;
    return false;
}

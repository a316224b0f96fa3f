/* The library's side of prof.h. A program reaches it through a table, whose address it asks of confstr. */
#include "preload/counters/counters.h"
#include "preload/counters/pools.h"
#include "preload/hooks/api_read.h"
#include "preload/life/finish.h"
#include "preload/life/gate.h"
#include "preload/life/image.h"
#include "preload/state/epoch.h"
#include "preload/sys/real.h"

#include <string.h>
#include <unistd.h>

REAL_DECLARE(confstr);

_Static_assert(sizeof(struct scope) <= sizeof(struct libprof_scope), "released programs have made that much room");

static void begin(struct libprof_scope *room, const char *name, const char *function) {
    struct scope *scope = (struct scope *)room;
    scope->owner = 0;
    GATE_SCOPE(GATE_COUNTERS);
    struct ledger_counter *counter = thread ? counters_find(thread, name, function) : NULL;
    if (LIKELY(counter))
        counters_begin(thread, counter, scope);
}

static void end(struct libprof_scope *room) {
    struct scope *scope = (struct scope *)room;
    if (UNLIKELY(!scope->owner))
        return;
    GATE_SCOPE(GATE_ALWAYS);
    if (LIKELY(thread))
        counters_end(thread, scope);
    scope->owner = 0;
}

static void count(const char *name) {
    GATE_SCOPE(GATE_COUNTERS);
    struct ledger_counter *counter = thread ? counters_find(thread, name, NULL) : NULL;
    if (LIKELY(counter))
        counter->counted++;
}

static void pool_add(const char *name, uintptr_t address, size_t size) {
    if (!address)
        return;
    GATE_SCOPE(GATE_COUNTERS);
    if (thread)
        pools_add(thread, CALLER(name), address, size);
}

/* Also in a pause, or the block would stay live. */
static void pool_remove(uintptr_t address) {
    if (!address)
        return;
    GATE_SCOPE(GATE_ALWAYS);
    if (thread)
        pools_remove(thread, address);
    else if (process.recording)
        ledger_lose(LOST_COUNTERS);
}

static void set_paused(int paused) {
    epoch_set_paused(paused);
}

static int snapshot(const char *path) {
    { GATE_SCOPE(GATE_ALWAYS); } /* starts the image, if this comes first */
    if (!image_is_own())
        return ENOSYS;
    return path && *path ? -finish_snapshot(path) : EINVAL;
}

static const struct libprof_table table = {
    .size = sizeof(table),
    .begin = begin,
    .end = end,
    .count = count,
    .pool_add = pool_add,
    .pool_remove = pool_remove,
    .set_paused = set_paused,
    .snapshot = snapshot,
    .read_counter = api_read_counter,
    .read_counters = api_read_counters,
    .read_totals = api_read_totals,
    .read_settings = api_read_settings,
};

EXPORT size_t confstr(int name, char *buffer, size_t size) {
    uintptr_t address = (uintptr_t)&table;
    if (name != LIBPROF_CONFSTR_NAME || size != sizeof(address))
        return REAL(confstr)(name, buffer, size);
    memcpy(buffer, &address, size);
    return size;
}

#include "preload/counters/counters.h"

#include "preload/counters/counter_names.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/modules.h"

/* An owner is this, the image and the thread, which a scope whose beginning was jumped over will not hold by chance. */
#define OWNER_TAG (UINT64_C(0xa5c3) << 48)
enum { OWNER_THREAD_BITS = 16 };

static uint64_t owner_of(uint16_t thread) {
    return OWNER_TAG | (uint64_t)process.image << OWNER_THREAD_BITS | thread;
}

static struct ledger_counter *add_counter(struct thread *thread, uint32_t name) {
    SLOW_PATH_SCOPE();
    struct counters *counters = &thread->counters;
    struct ledger_record head = {.kind = RECORD_COUNTER, .thread = thread->tallies.thread};
    uint32_t ref = ledger_add(head, sizeof(struct ledger_counter));
    if (!ref)
        return NULL;
    counters->alloc_bytes = &histogram_full(&thread->entry->histograms[HISTOGRAM_ALLOC_SIZE])->sum;
    counters->blocked_ns = &histogram_full(&thread->entry->histograms[HISTOGRAM_OFF_CPU])->sum;
    counters->owner = owner_of(head.thread);
    struct ledger_counter *counter = ledger_at(ref);
    counter->ref = ref;
    counter->entry = thread->entry_ref;
    counter->next = counters->first;
    STORE(counter->name, name);
    return counters->first = counter;
}

static struct ledger_counter *find_by_text(struct thread *thread, struct name name) {
    struct map *by_hash = &thread->counters.by_hash;
    uint64_t hash = name_hash(name);
    struct ledger_counter *counter;
    for (; (counter = map_get(by_hash, hash)); hash = name_next_hash(hash))
        if (name_is_at(name, counter->name))
            return counter;
    uint32_t ref = name_intern(name);
    counter = ref ? add_counter(thread, ref) : NULL;
    if (counter)
        map_put(by_hash, hash, counter);
    return counter;
}

static void learn_module(void *object) {
    modules_get(object);
}

/* Whether the text lies in a module's read-only part. If so the module is made known, so that its unloading is seen. */
static bool is_constant(const char *text) {
    struct object object;
    size_t count = 0;
    const ElfW(Phdr) *segments = objects_find((uintptr_t)text, &object) ? objects_segments(&object, &count) : NULL;
    for (size_t i = 0; segments && i < count; i++) {
        uintptr_t offset = (uintptr_t)text - object.map->l_addr - segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD && !(segments[i].p_flags & PF_W) && offset < segments[i].p_memsz) {
            slow_path_run(learn_module, &object);
            return true;
        }
    }
    return false;
}

struct ledger_counter *counters_find_slowly(struct thread *thread, const char *name, const char *function) {
    struct ledger_counter *counter = find_by_text(thread, function ? name_in_signature(name, function) : name_of(name));
    if (!counter && name_table_is_full())
        counter = find_by_text(thread, name_of(NAME_TOO_MANY));
    if (!counter)
        ledger_lose(LOST_COUNTERS);
    else if (name && is_constant(name))
        map_put(&thread->counters.by_address, (uintptr_t)name, counter);
    return counter;
}

void counters_disown(const struct scope *scope) {
    uint64_t open_at = (uintptr_t)scope;
    if (scope->owner >> OWNER_THREAD_BITS == owner_of(0) >> OWNER_THREAD_BITS)
        SWAP_IF(scope->counter->open_at, open_at, 0);
}

void counters_note_jump(struct thread *thread) {
    if (thread->counters.first)
        thread->entry->jumped_ns = ticker_peek_ns(&thread->counters.ticker);
}

void counters_end_thread(struct thread *thread) {
    const struct counters *counters = &thread->counters;
    for (struct ledger_counter *counter = counters->first; counter; counter = counter->next) {
        if (counter->open_at && counter->open.since_ns > thread->entry->jumped_ns)
            ledger_counter_add_scope(counter, &counter->open, clock_now_ns(), *counters->alloc_bytes,
                                     *counters->blocked_ns);
        STORE(counter->open_at, 0);
    }
}

void counters_reset(struct counters *counters) {
    map_clear(&counters->by_address);
    map_clear(&counters->by_hash);
    counters->owner = 0;
    counters->first = NULL;
}

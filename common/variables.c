#include "common/variables.h"

#include "common/schema.h"
#include "common/units.h"

#include <string.h>

enum {
    DEFAULT_EVENTS = EVENT_HEAP | EVENT_MMAP | EVENT_LOCKS | EVENT_BLOCKING | EVENT_PYTHON,
    MAX_CPU_HZ = 10000,
    MAX_DEPTH = 1 << 17
};

static uint64_t event_named(const char *word, size_t length) {
    for (unsigned bit = 0; schema_event_name(bit); bit++) {
        const char *name = schema_event_name(bit);
        size_t at = 0;
        while (at < length && (word[at] | ' ') == name[at])
            at++;
        if (at == length && !name[at])
            return UINT64_C(1) << bit;
    }
    return 0;
}

static const char *parse_events(const char *text, uint64_t *value) {
    static const char separators[] = ", \t\r\n";
    text += strspn(text, separators);
    uint64_t events = *text == '+' || *text == '-' ? DEFAULT_EVENTS : 0;
    while (*text) {
        bool without = *text == '-';
        text += without || *text == '+';
        size_t length = strcspn(text, ", \t\r\n+");
        uint64_t event = event_named(text, length);
        if (!event)
            return "the events are heap, mmap, locks, blocking, python, leaks, cpu, wall, trace, lock-order, "
                   "retention, "
                   "lifetimes and alloc-latency";
        events = without ? events & ~event : events | event;
        text += length + strspn(text + length, separators);
    }
    if (!(events & ~(uint64_t)EVENT_PYTHON))
        return "it leaves no event to record";
    events |= (events & EVENT_WALL ? EVENT_CPU : 0) | (events & (EVENT_WALL | EVENT_TRACE) ? EVENT_BLOCKING : 0);
    events |= events & EVENT_LOCK_ORDER ? EVENT_LOCKS : 0;
    events |= events & EVENT_RETENTION ? EVENT_LEAKS : 0;
    *value = events & (EVENT_LEAKS | EVENT_ALLOC_LATENCY | EVENT_LIFETIMES) ? events | EVENT_HEAP : events;
    return NULL;
}

static const char *parse_between(const char *text, uint64_t *value, uint64_t low, uint64_t high, const char *cause) {
    uint64_t number;
    if (units_parse_count(text, &number) || number < low || number > high)
        return cause;
    *value = number;
    return NULL;
}

static const char *parse_hertz(const char *text, uint64_t *value) {
    return parse_between(text, value, 1, MAX_CPU_HZ, "it takes a whole number from 1 to 10000");
}

static const char *parse_depth(const char *text, uint64_t *value) {
    return parse_between(text, value, 1, MAX_DEPTH, "it takes a whole number from 1 to 131072");
}

static const char *parse_switch(const char *text, uint64_t *value) {
    return parse_between(text, value, 0, 1, "it takes 0 or 1");
}

static const char *parse_children(const char *text, uint64_t *value) {
    if (strcmp(text, "all") != 0)
        return parse_between(text, value, CHILDREN_NONE, CHILDREN_INHERITING, "it takes 0 or 1, or all");
    *value = CHILDREN_ALL;
    return NULL;
}

static const char *parse_question(const char *text, uint64_t *value) {
    static const char *const names[] = {SCHEMA_QUESTIONS(SCHEMA_NAME)};
    for (unsigned question = 0; question < QUESTIONS; question++) {
        if (strcmp(text, names[question]) == 0) {
            *value = question;
            return NULL;
        }
    }
    return "it takes memory, latency, hang or any";
}

#define AT(field) offsetof(struct settings, field)

const struct variable variables[] = {
    {"LIBPROF_EVENTS", "heap,mmap,locks,blocking,python", parse_events, AT(recording.events)},
    {"LIBPROF_SAMPLE_BYTES", "0", units_parse_size, AT(recording.sample_bytes)},
    {"LIBPROF_CPU_HZ", "99", parse_hertz, AT(recording.cpu_hz)},
    {"LIBPROF_MIN_WAIT", "0", units_parse_time, AT(recording.min_wait_ns)},
    {"LIBPROF_MAX_WAIT", "0", units_parse_time, AT(recording.max_wait_ns)},
    {"LIBPROF_DELAY", "0", units_parse_time, AT(recording.delay_ns)},
    {"LIBPROF_DURATION", "0", units_parse_time, AT(recording.duration_ns)},
    {"LIBPROF_DEPTH", "1024", parse_depth, AT(recording.depth)},
    {"LIBPROF_FOR", "any", parse_question, AT(recording.question)},
    {"LIBPROF_CHILDREN", "1", parse_children, AT(children)},
    {"LIBPROF_SEED", "0", units_parse_count, AT(seed)},
    {"LIBPROF_ALLOW_SCAN", "0", parse_switch, AT(allows_scan)},
    {0},
};

/* Sizes, times and lists of events, as people type them. */
#include "common/units.h"
#include "common/variables.h"
#include "tests/unit/unit.h"

#include <string.h>

typedef const char *parser(const char *, uint64_t *);

static void reads(parser *parse, const char *text, uint64_t expected) {
    uint64_t value = 0;
    const char *cause = parse(text, &value);
    if (cause)
        fail_msg("'%s' was refused: %s", text, cause);
    assert_int_equal(value, expected);
}

static void refuses(parser *parse, const char *text, const char *word) {
    uint64_t value = 42;
    const char *cause = parse(text, &value);
    if (!cause || !strstr(cause, word))
        fail_msg("'%s' gave: %s", text, cause ?: "no error");
    assert_int_equal(value, 42);
}

TEST(sizes) {
    reads(units_parse_size, "4096", 4096);
    reads(units_parse_size, "64MiB", 64 << 20);
    reads(units_parse_size, " 64 mb\r\n", 64000000);
    reads(units_parse_size, "1.5G", 3U << 29);
    reads(units_parse_size, ".5k", 512);
    refuses(units_parse_size, "", "number");
    refuses(units_parse_size, "-1", "negative");
    refuses(units_parse_size, "1,500", "ambiguous");
    refuses(units_parse_size, "1.5", "whole");
    refuses(units_parse_size, "3 MBs", "unit");
    refuses(units_parse_size, "9000000 TiB", "too large");
    refuses(units_parse_size, "99999999999999999999", "digits");
}

TEST(times) {
    reads(units_parse_time, "250ms", 250000000);
    reads(units_parse_time, "2 s", 2000000000);
    reads(units_parse_time, "1.5min", 90000000000);
    reads(units_parse_time, "3\u00b5s", 3000);
    reads(units_parse_time, "0", 0);
    refuses(units_parse_time, "5", "needs a unit");
}

TEST(events) {
    const uint64_t usual = EVENT_HEAP | EVENT_MMAP | EVENT_LOCKS | EVENT_BLOCKING | EVENT_PYTHON;
    assert_string_equal(variables[0].name, "LIBPROF_EVENTS");
    parser *parse = variables[0].parse;
    reads(parse, variables[0].fallback, usual);
    reads(parse, "+cpu", usual | EVENT_CPU);
    reads(parse, "-locks,+cpu", (usual & ~(uint64_t)EVENT_LOCKS) | EVENT_CPU);
    reads(parse, " Locks, alloc-latency\r", EVENT_LOCKS | EVENT_ALLOC_LATENCY | EVENT_HEAP);
    reads(parse, "leaks", EVENT_LEAKS | EVENT_HEAP);
    refuses(parse, "heap,lock", "the events are");
    refuses(parse, ",", "no event");
}

UNIT_MAIN(UNIT(sizes), UNIT(times), UNIT(events))

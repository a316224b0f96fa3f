/* Seeded runs of the map and the set of ranges against plain arrays. */
#include "preload/memory/spans.h"
#include "preload/sys/map.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { PLACES = 500, STEPS = 20000 };

static unsigned short seed[3] = {1, 2, 3};

static uintptr_t below(uintptr_t limit) {
    return (uintptr_t)nrand48(seed) % limit;
}

TEST(the_map_keeps_the_last_value_of_each_key) {
    static void *model[PLACES];
    struct map map = {0};
    for (uintptr_t step = 1; step <= STEPS; step++) {
        uintptr_t place = below(PLACES);
        uint64_t key = (place + 1) << 40; /* no low bit differs */
        assert_ptr_equal(map_get(&map, key), model[place]);
        assert_true(map_put(&map, key, model[place] = (void *)step));
    }
    map_clear(&map);
    assert_null(map_get(&map, UINT64_C(1) << 40));
}

TEST(a_large_map_loses_nothing_while_it_grows_in_steps) {
    enum { KEYS = 100000 };
    static void *model[KEYS];
    struct map map = {0};
    for (uintptr_t count = 1; count <= KEYS; count++) {
        uintptr_t older = below(count);
        assert_true(map_put(&map, count, model[count - 1] = (void *)count));
        assert_ptr_equal(map_get(&map, older + 1), model[older]);
        assert_true(map_put(&map, older + 1, model[older] = (void *)(count + KEYS)));
    }
    assert_int_equal(map.table->count, KEYS);
    for (uintptr_t place = 0; place < KEYS; place++)
        assert_ptr_equal(map_get(&map, place + 1), model[place]);
}

static void clear(struct spans *spans, struct range range) {
    for (struct span *span; (span = spans_from(spans, range.start)) && span->range.start < range.end;)
        spans_remove(spans, spans_isolate(spans, span, range));
}

TEST(spans_follow_partial_removals) {
    static uint32_t model[PLACES];
    struct spans spans = {0};
    for (uint32_t step = 1; step <= STEPS; step++) {
        uintptr_t start = below(PLACES - 20);
        struct range range = {start, start + 1 + below(20)};
        uint32_t row = below(3) ? step : 0;
        clear(&spans, range);
        if (row)
            assert_non_null(spans_add(&spans, &(struct span){.range = range, .row = row}));
        for (uintptr_t place = range.start; place < range.end; place++)
            model[place] = row;
        for (uintptr_t place = 0; step % 100 == 0 && place < PLACES; place++) {
            const struct span *span = spans_from(&spans, place);
            assert_int_equal(span && span->range.start <= place ? span->row : 0, model[place]);
        }
    }
}

UNIT_MAIN(UNIT(the_map_keeps_the_last_value_of_each_key), UNIT(a_large_map_loses_nothing_while_it_grows_in_steps),
          UNIT(spans_follow_partial_removals))

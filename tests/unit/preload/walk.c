/* Walks over a made-up stack. Each frame is two words, the second its return address. The frame of an address is its
 * last digit, so that a stack reads as a number. */
#include "preload/state/thread.h"
#include "preload/unwind/code.h"
#include "preload/unwind/stacks.h"
#include "tests/unit/unit.h"

enum { DEPTH = 6, WORDS = 32, CODE = 1001, OUTERMOST = 1, MALLOC = 9 };

struct code_table *code_table;
static uintptr_t words[WORDS], no_fp;
static const struct range own_stack = {(uintptr_t)words, (uintptr_t)(words + WORDS)};
static struct thread thread;
static int steps;

const struct code *code_learn(uintptr_t address) {
    static struct code code;
    uint32_t digit = address % 10;
    steps++;
    code = (struct code){
        address, {16, -8, .kind = digit == OUTERMOST ? RULE_END : RULE_TABLE}, .frame = digit ?: CODE_HIDDEN};
    return &code;
}

uint32_t code_label(const char *label UNUSED) {
    return MALLOC;
}

static int begin(void **state UNUSED) {
    code_table = arena_allocate(sizeof(*code_table) + sizeof(struct code));
    unwinder_init(&thread.unwinder, DEPTH);
    thread.unwinder.walker.stack = own_stack;
    return !stacks_init();
}

/* Lays out the stack 123 as 1, which called 2, which called 3. */
static struct caller lay_out(unsigned digits) {
    size_t count = 0;
    for (unsigned rest = digits; rest; rest /= 10)
        count++;
    uintptr_t *frame = words + WORDS - 2 * count;
    struct caller caller = {CODE + digits % 10, (uintptr_t)frame, &no_fp, "malloc"};
    for (; (digits /= 10); frame += 2)
        frame[1] = CODE + digits % 10;
    return caller;
}

static unsigned digits_of(uint32_t stack) {
    unsigned digits = 0;
    for (unsigned place = 1; stack >= MARKERS; stack = stacks_at(stack)->parent, place *= 10)
        digits += stacks_at(stack)->frame * place;
    return digits;
}

static uint32_t walk(unsigned digits) {
    static struct walker walker;
    struct caller caller = lay_out(digits);
    assert_true(walk_init(&walker, DEPTH));
    walker.stack = own_stack;
    steps = 0;
    return walk_from(&walker, (struct registers){caller.return_address, caller.sp, 0, 0}, true);
}

static unsigned find(unsigned digits) {
    struct caller caller = lay_out(digits);
    steps = 0;
    return digits_of(thread_stack(&thread, &caller));
}

TEST(the_library_s_own_frames_are_left_out) {
    assert_int_equal(digits_of(walk(12034)), 1234);
}

TEST(only_new_frames_are_stepped_over) {
    walk(12345);
    assert_int_equal(digits_of(walk(12346)), 12346);
    assert_int_equal(steps, 1);
}

TEST(a_change_outside_a_known_frame_is_seen) {
    walk(12345);
    assert_int_equal(digits_of(walk(17345)), 17345);
}

TEST(a_deep_stack_keeps_its_inner_frames_under_a_marker) {
    walk(12345);
    uint32_t stack = walk(12345678);
    assert_int_equal(digits_of(stack), 345678);
    while (stack >= MARKERS)
        stack = stacks_at(stack)->parent;
    assert_int_equal(stack, MARKER_CUT);
}

TEST(a_frame_beyond_the_library_s_is_not_met) {
    struct caller caller = lay_out(12034);
    assert_true(walk_meets_frame(&caller, &own_stack, caller.sp + 16));
    assert_false(walk_meets_frame(&caller, &own_stack, caller.sp + 48));
}

TEST(stacks_that_take_turns_are_recalled_once_the_thread_is_busy) {
    for (int i = 0; i < 100; i++) {
        assert_int_equal(find(12345), 123459);
        assert_int_equal(find(17345), 173459);
        assert_true(i > 10 || !thread.unwinder.cache);
    }
    assert_int_equal(steps, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT(the_library_s_own_frames_are_left_out),
                                       UNIT(only_new_frames_are_stepped_over),
                                       UNIT(a_change_outside_a_known_frame_is_seen),
                                       UNIT(a_deep_stack_keeps_its_inner_frames_under_a_marker),
                                       UNIT(a_frame_beyond_the_library_s_is_not_met),
                                       UNIT(stacks_that_take_turns_are_recalled_once_the_thread_is_busy)};
    return cmocka_run_group_tests(tests, begin, NULL);
}

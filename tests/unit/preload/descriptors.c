/* Which calls may go without the test for a sleep. */
#include "preload/record/descriptors.h"

#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CALLS = 200, BRIEF_NS = 2000 };

static int count_ruled_out(struct descriptors *descriptors, uint32_t stack, int fd, uint64_t call_ns) {
    int count = 0;
    for (int i = 0; i < CALLS; i++)
        count += descriptors_rule_out_wait(descriptors, stack, fd, call_ns);
    return count;
}

TEST(only_brief_calls_on_nonblocking_sockets_and_pipes_are_ruled_out) {
    struct descriptors descriptors = {0};
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_true(count_ruled_out(&descriptors, 1, ends[0], BRIEF_NS) > CALLS * 9 / 10);
    assert_int_equal(count_ruled_out(&descriptors, 1, ends[0], DESCRIPTOR_BRIEF_NS), 0);
    assert_true(count_ruled_out(&descriptors, 1, socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), BRIEF_NS) > 0);
    assert_int_equal(count_ruled_out(&descriptors, 1, socket(AF_UNIX, SOCK_STREAM, 0), BRIEF_NS), 0);
    assert_int_equal(count_ruled_out(&descriptors, 1, open("/proc/self/exe", O_RDONLY | O_NONBLOCK), BRIEF_NS), 0);
    assert_int_equal(count_ruled_out(&descriptors, 1, -1, BRIEF_NS), 0);
}

TEST(a_change_of_the_flag_is_noticed_soon_and_at_once_by_another_stack) {
    struct descriptors descriptors = {0};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_true(count_ruled_out(&descriptors, 1, fd, BRIEF_NS) > 0);
    assert_int_equal(fcntl(fd, F_SETFL, 0), 0);
    assert_true(count_ruled_out(&descriptors, 1, fd, BRIEF_NS) < DESCRIPTOR_ASK_PERIOD);

    assert_int_equal(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    assert_true(count_ruled_out(&descriptors, 1, fd, BRIEF_NS) > 0);
    assert_int_equal(fcntl(fd, F_SETFL, 0), 0);
    assert_int_equal(count_ruled_out(&descriptors, 1 + DESCRIPTOR_SLOTS, fd, BRIEF_NS), 0);
}

UNIT_MAIN(UNIT(only_brief_calls_on_nonblocking_sockets_and_pipes_are_ruled_out),
          UNIT(a_change_of_the_flag_is_noticed_soon_and_at_once_by_another_stack))

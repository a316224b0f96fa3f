// A supervisor pings its child ten times a second, and gets each answer at once.
// kind: none
#include "../corpus.h"

static NOINLINE void answer_pings(int channel) {
    char ping;
    while (read(channel, &ping, 1) == 1) {
        COMPUTE_MS(0.1);
        check(write(channel, &ping, 1) == 1);
    }
}

static NOINLINE void probe_child(int channel) {
    char ping = 'p';
    check(write(channel, &ping, 1) == 1);
    check(read(channel, &ping, 1) == 1);
}

int main(void) {
    int ends[2];
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pid_t child = fork();
    check(child >= 0);
    if (child == 0) {
        close(ends[0]);
        start_idle_pool(3);
        answer_pings(ends[1]);
        return 0;
    }
    close(ends[1]);
    start_listener();
    while (running()) {
        probe_child(ends[0]);
        SLEEP_MS(100);
    }
    close(ends[0]);
    return waitpid(child, NULL, 0) != child;
}

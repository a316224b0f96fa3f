// Four front-end threads ask a back-end process over sockets. It answers one at a time, and sleeps in each lookup.
// function: lookup_account
#include "../corpus.h"
#include <poll.h>

enum { CLIENTS = 4 };
static int links[CLIENTS][2];

NOINLINE static long lookup_account(long id) {
    SLEEP_MS(6);
    return id * 7;
}

NOINLINE static void serve_backend(void) {
    struct pollfd peers[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        peers[i] = (struct pollfd){.fd = links[i][1], .events = POLLIN};
    for (int open = CLIENTS; open && poll(peers, CLIENTS, -1) > 0;) {
        for (int i = 0; i < CLIENTS; i++) {
            long id;
            if (!peers[i].revents)
                continue;
            if (recv(peers[i].fd, &id, sizeof id, 0) <= 0) {
                peers[i].fd = -1;
                open--;
                continue;
            }
            long balance = lookup_account(id);
            send(peers[i].fd, &balance, sizeof balance, 0);
        }
    }
}

NOINLINE static void call_backend(int link, long id) {
    send(link, &id, sizeof id, 0);
    check(recv(link, &id, sizeof id, 0) == sizeof id);
}

static void *frontend(void *index) {
    int link = links[(long)index][0];
    for (long id = 0; running(); id++) {
        call_backend(link, id);
        COMPUTE_MS(0.3);
    }
    shutdown(link, SHUT_WR);
    return NULL;
}

int main(void) {
    for (int i = 0; i < CLIENTS; i++)
        check(socketpair(AF_UNIX, SOCK_STREAM, 0, links[i]) == 0);
    if (fork() == 0) {
        start_timer(50);
        serve_backend();
        return 0;
    }
    start_idle_pool(6);
    start_listener();
    run_team("frontend", CLIENTS, frontend);
    wait(NULL);
}

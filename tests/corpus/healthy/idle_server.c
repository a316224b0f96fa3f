// A server that nobody calls: an event loop, a pool, a timer and a listener, ended by a signal.
// kind: none
// stop: 2
#include "../corpus.h"
#include <sys/epoll.h>

static struct queue clients = QUEUE_INIT;

static void *handler(void *unused) {
    for (long client; (client = queue_pop(&clients)) != END;)
        close((int)client);
    return unused;
}

NOINLINE static void event_loop(int listener) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    check(epoll_ctl(poller, EPOLL_CTL_ADD, listener, &event) == 0);
    for (;;)
        if (epoll_wait(poller, &event, 1, -1) == 1)
            queue_push(&clients, accept(listener, NULL, NULL));
}

int main(void) {
    for (int i = 0; i < 8; i++)
        spawn("handler", handler, NULL);
    start_timer(100);
    start_listener();
    event_loop(open_listener());
}

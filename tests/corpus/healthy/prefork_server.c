// A master waits for three workers that wait in accept. A health check connects ten times a second.
// kind: none
// stop: 2
#include "../corpus.h"
#include <sys/un.h>

NOINLINE static void worker_main(int listener) {
    for (;;) {
        int client = accept(listener, NULL, NULL);
        check(client >= 0);
        COMPUTE_MS(0.1);
        send(client, "ok", 2, MSG_NOSIGNAL);
        close(client);
    }
}

NOINLINE static void check_health(int listener) {
    struct sockaddr_un address;
    socklen_t size = sizeof address;
    char reply[2];
    check(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    check(connect(server, (struct sockaddr *)&address, size) == 0);
    recv(server, reply, sizeof reply, 0);
    close(server);
}

int main(void) {
    int listener = open_listener();
    for (int i = 0; i < 3; i++)
        if (fork() == 0)
            worker_main(listener);
    if (fork() == 0) {
        for (;;) {
            SLEEP_MS(100);
            check_health(listener);
        }
    }
    while (wait(NULL) > 0) {
    }
}

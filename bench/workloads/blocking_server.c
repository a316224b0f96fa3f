/* An HTTP server with a thread for each connection, which sleeps in read. It prints its address, on loopback. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int listener;

static void *serve(void *argument) {
    static const char response[] = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 7\r\n\r\nHello.\n";
    int fd = (int)(long)argument;
    char input[4096];
    size_t length = 0;
    for (ssize_t count; (count = read(fd, input + length, sizeof(input) - length)) > 0;) {
        length += (size_t)count;
        if (!memmem(input, length, "\r\n\r\n", 4))
            continue;
        length = 0;
        if (send(fd, response, sizeof(response) - 1, MSG_NOSIGNAL) < 0)
            break;
    }
    close(fd);
    return NULL;
}

static void *accept_all(void *unused) {
    pthread_t thread;
    for (long fd; (fd = accept(listener, NULL, NULL)) >= 0 && pthread_create(&thread, NULL, serve, (void *)fd) == 0;)
        pthread_detach(thread);
    return unused;
}

int main(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    sigset_t stops;
    pthread_t thread;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
        pthread_create(&thread, NULL, accept_all, NULL) != 0)
        return perror("blocking_server"), 1;
    printf("http://127.0.0.1:%d/\n", ntohs(address.sin_port));
    fflush(stdout);
    return sigwait(&stops, &(int){0});
}

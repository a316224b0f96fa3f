/* A small threaded HTTP server that counts its own work with prof.h. It listens on loopback only.
 *
 *     analyzer run -o server.json -- ./http_server 8080
 *     wrk -d 10 http://127.0.0.1:8080/      and       curl http://127.0.0.1:8080/stats
 *     analyzer --counters server.json       after Ctrl-C
 *
 * Build it with -DPROF_ENABLE. Whole steps are timed; helpers too brief to be worth two clock reads are only counted.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <prof.h>

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MAX_WORKERS = 64, MAX_CONNECTIONS = 1024, MAX_EVENTS = 64, MAX_ROWS = 1024, REQUEST_BYTES = 4096 };

struct connection {
    int fd;
    size_t length;
    struct connection *next_spare;
    char input[REQUEST_BYTES];
};

struct worker {
    int poller;
    struct worker *next;
    struct connection *pool, *spare;
    size_t pool_used;
};

struct request {
    const char *method, *path;
    bool keep_alive;
};

static int listener;
static struct worker workers[MAX_WORKERS];

static void fail(const char *what) {
    perror(what);
    exit(1);
}

static struct connection *take_connection(struct worker *worker) {
    PROF_FUNCTION();
    struct connection *connection = worker->spare;
    if (connection)
        worker->spare = connection->next_spare;
    else if (worker->pool_used < MAX_CONNECTIONS)
        connection = &worker->pool[worker->pool_used++];
    PROF_MEM_ALLOC("connections", connection, sizeof(*connection));
    return connection;
}

static void close_connection(struct worker *worker, struct connection *connection) {
    PROF_FUNCTION();
    close(connection->fd);
    PROF_MEM_FREE(connection);
    connection->next_spare = worker->spare;
    worker->spare = connection;
}

/* Workers take turns at the listener, so that connections spread evenly. */
static void hand_listener_to(const struct worker *worker) {
    if (epoll_ctl(worker->poller, EPOLL_CTL_ADD, listener, &(struct epoll_event){.events = EPOLLIN}) != 0)
        fail("epoll_ctl");
}

static void accept_connection(struct worker *worker) {
    PROF_FUNCTION();
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK); /* so that no client holds up the others */
    if (fd < 0)
        return; /* the client gave up */
    epoll_ctl(worker->poller, EPOLL_CTL_DEL, listener, NULL);
    hand_listener_to(worker->next);
    struct connection *connection = take_connection(worker);
    if (!connection) {
        close(fd);
        return;
    }
    connection->fd = fd;
    connection->length = 0;
    if (epoll_ctl(worker->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = connection}}) != 0)
        close_connection(worker, connection);
}

static bool receive(struct connection *connection) {
    PROF_FUNCTION();
    ssize_t count = read(connection->fd, connection->input + connection->length, REQUEST_BYTES - connection->length);
    connection->length += count > 0 ? (size_t)count : 0;
    return count > 0 || (count < 0 && errno == EAGAIN);
}

/* The length of the first request, or 0 if it has not all come. */
static size_t find_request(const struct connection *connection) {
    PROF_COUNT(__func__);
    const char *end = memmem(connection->input, connection->length, "\r\n\r\n", 4);
    return end ? (size_t)(end + 4 - connection->input) : 0;
}

static bool asks_to_close(const char *headers) {
    PROF_COUNT(__func__);
    return strcasestr(headers, "\nConnection: close");
}

static struct request parse_request(char *text) {
    PROF_COUNT(__func__);
    struct request request = {0};
    request.method = strsep(&text, " ");
    request.path = strsep(&text, " ") ?: "";
    request.keep_alive = text && strncmp(text, "HTTP/1.1", 8) == 0 && !asks_to_close(text);
    return request;
}

static bool send_response(int fd, const char *status, const char *body) {
    PROF_COUNT(__func__);
    char head[128];
    size_t body_length = strlen(body);
    size_t head_length =
        (size_t)snprintf(head, sizeof(head), "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n\r\n",
                         status, body_length);
    struct iovec parts[] = {{head, head_length}, {(void *)body, body_length}};
    ssize_t sent = sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    return sent == (ssize_t)(head_length + body_length); /* a client that has stopped reading is dropped */
}

static void print_counters(FILE *page) {
    PROF_FUNCTION();
    struct prof_totals totals;
    if (prof_read_totals(&totals) != 0) {
        fputs("not being profiled\n", page);
        return;
    }
    fprintf(page, "heap: %" PRIu64 " bytes live, %" PRIu64 " at most\n", totals.live_bytes, totals.peak_bytes);
    struct prof_counter rows[MAX_ROWS];
    size_t count = prof_read_counters(rows, MAX_ROWS);
    for (const struct prof_counter *row = rows; row < rows + count && row < rows + MAX_ROWS; row++)
        fprintf(page, "%-10s %-18s %10" PRIu64 " calls %8" PRIu64 " ns each %8" PRIu64 " bytes\n", row->thread,
                row->name, row->calls, row->mean_ns, row->alloc_bytes);
}

static bool send_stats(int fd) {
    PROF_FUNCTION();
    char *body = NULL;
    size_t length = 0;
    FILE *page = open_memstream(&body, &length);
    if (!page)
        return false;
    print_counters(page);
    bool sent = fclose(page) == 0 && send_response(fd, "200 OK", body);
    free(body);
    return sent;
}

static bool route(int fd, const struct request *request) {
    PROF_COUNT(__func__);
    if (strcmp(request->method, "GET") != 0) {
        send_response(fd, "501 Not Implemented", "Only GET is served.\n");
        return false;
    }
    if (strcmp(request->path, "/") == 0)
        return send_response(fd, "200 OK", "Hello. See /stats.\n");
    if (strcmp(request->path, "/stats") == 0)
        return send_stats(fd);
    return send_response(fd, "404 Not Found", "No such page.\n");
}

/* False when the connection is to be closed. */
static bool answer(struct connection *connection, size_t length) {
    PROF_FUNCTION();
    connection->input[length - 1] = '\0';
    struct request request = parse_request(connection->input);
    bool answered = route(connection->fd, &request);
    connection->length -= length;
    memmove(connection->input, connection->input + length, connection->length);
    return answered && request.keep_alive;
}

static void serve(struct worker *worker, struct connection *connection) {
    bool open = receive(connection);
    for (size_t length; open && connection->length && (length = find_request(connection));)
        open = answer(connection, length);
    if (!open || connection->length == REQUEST_BYTES)
        close_connection(worker, connection);
}

static void *work(void *argument) {
    struct worker *worker = argument;
    char name[16];
    snprintf(name, sizeof(name), "worker-%u", (unsigned char)(worker - workers + 1));
    pthread_setname_np(pthread_self(), name);
    worker->pool = calloc(MAX_CONNECTIONS, sizeof(struct connection));
    if (!worker->pool)
        fail("calloc");
    struct epoll_event events[MAX_EVENTS];
    for (int count; (count = epoll_wait(worker->poller, events, MAX_EVENTS, -1)) >= 0 || errno == EINTR;) {
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                serve(worker, events[i].data.ptr);
            else
                accept_connection(worker);
        }
    }
    fail("epoll_wait");
    return NULL;
}

static void listen_on(uint16_t port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (listener < 0)
        fail("socket");
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        fail("listen");
    printf("http://127.0.0.1:%d/\n", ntohs(address.sin_port));
    fflush(stdout);
}

static void start_workers(long count) {
    for (long i = 0; i < count; i++) {
        workers[i] = (struct worker){.poller = epoll_create1(0), .next = &workers[(i + 1) % count]};
        if (workers[i].poller < 0)
            fail("epoll_create1");
        pthread_t thread;
        if ((errno = pthread_create(&thread, NULL, work, &workers[i])))
            fail("pthread_create");
    }
    hand_listener_to(workers);
}

/* -1 for what is not a number. */
static long number_or(const char *text, long usual) {
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : usual;
    return text && (end == text || *end) ? -1 : number;
}

int main(int argc, char **argv) {
    long port = number_or(argv[1], 8080), count = number_or(argc > 2 ? argv[2] : NULL, 2);
    if (argc > 3 || port < 0 || port > UINT16_MAX || count < 1 || count > MAX_WORKERS) {
        fprintf(stderr, "usage: %s [PORT [WORKERS]]; the defaults are 8080 and 2, and port 0 is any free one\n",
                argv[0]);
        return 2;
    }
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    listen_on((uint16_t)port);
    start_workers(count);
    return sigwait(&stops, &(int){0});
}

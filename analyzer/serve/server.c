#include "analyzer/serve/server.h"

#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "analyzer/serve/request.h"

#include <microhttpd.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

enum {
    MOST_CONNECTIONS = 800, /* more than the endpoints let wait, and fewer than the usual limit on files */
    SPARE_CONNECTIONS = 64,
    REQUEST_BYTES = 16 << 10,
    MOST_SECONDS = 600,
    MOST_MERGED_DELTAS = 12,
    ASKING_US = 5000000, /* for a request to arrive */
    READING_US = 30000000,
    TICK_US = 500000,
};

/* One connection, with the request that it is at. */
struct client {
    struct MHD_Connection *connection;
    int fd;
    GList link;     /* in `waiting` while it is suspended, and else in `others` */
    int64_t due_us; /* when to answer it; or among the others, when to drop it */
    struct request request;
    unsigned status; /* of the answer; 0 until there is one */
    GBytes *body;
};

struct server {
    const struct access *access;
    struct fleet *fleet;
    GMutex mutex; /* guards what follows. A waiting client belongs to the answering thread. */
    GCond has_work;
    GQueue waiting, others; /* oldest first */
    const struct endpoint *last_served;
    bool is_ending;
};

static volatile sig_atomic_t is_stopped;

static void move_client(struct client *client, GQueue *from, GQueue *to, int64_t after_us) {
    if (from)
        g_queue_unlink(from, &client->link);
    g_queue_push_tail_link(to, &client->link);
    client->due_us = g_get_monotonic_time() + after_us;
}

static void clear_request(struct client *client) {
    g_free(client->request.host);
    g_clear_pointer(&client->request.earlier, g_ptr_array_unref);
    g_clear_pointer(&client->body, g_bytes_unref);
    client->request = (struct request){0};
    client->status = 0;
}

static struct client *client_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* Where there are too many, the one that has dawdled longest makes room. */
static void note_connection(void *data, struct MHD_Connection *connection, void **context,
                            enum MHD_ConnectionNotificationCode code) {
    struct server *server = data;
    struct client *client = *context;
    g_mutex_lock(&server->mutex);
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        client = *context = g_new0(struct client, 1);
        *client = (struct client){connection,
                                  MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                                  .link.data = client};
        struct client *oldest = g_queue_peek_head(&server->others);
        if (oldest && server->others.length + server->waiting.length >= MOST_CONNECTIONS - SPARE_CONNECTIONS) {
            shutdown(oldest->fd, SHUT_RDWR);
            move_client(oldest, &server->others, &server->others, 0);
        }
        move_client(client, NULL, &server->others, ASKING_US);
    } else if (client) {
        g_queue_unlink(&server->others, &client->link);
        clear_request(client);
        g_free(client);
    }
    g_mutex_unlock(&server->mutex);
}

/* Each answer closes its connection, so one that is open is either asking, waiting or reading. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type, const void *body,
                               size_t size) {
    struct MHD_Response *response = MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type ?: "text/plain; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (status != MHD_HTTP_OK)
        MHD_add_response_header(response, "X-Go-Pprof", "1"); /* so that pprof prints the message */
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"libprof\"");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *message) {
    return respond(connection, status, NULL, message, strlen(message));
}

static bool read_number(struct MHD_Connection *connection, const char *name, int most, int *value) {
    const char *text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
    guint64 number = (guint64)*value;
    bool is_good = !text || g_ascii_string_to_unsigned(text, 10, 1, (guint64)most, &number, NULL);
    *value = (int)number;
    return is_good;
}

/* It holds a reading of every process while it waits. */
static bool is_merged_delta(const struct server *server, const struct request *request) {
    return request->seconds && !request->pid && !server->fleet->options.pid;
}

static enum MHD_Result enqueue(struct server *server, struct client *client, struct request request, const char *host) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->mutex);
    int count = 0, merged_deltas = 0;
    for (const GList *link = server->waiting.head; link; link = link->next) {
        const struct request *other = &((const struct client *)link->data)->request;
        count += other->endpoint == request.endpoint;
        merged_deltas += is_merged_delta(server, other) && is_merged_delta(server, &request);
    }
    if (count >= request.endpoint->most_waiting || merged_deltas >= MOST_MERGED_DELTAS || server->is_ending)
        return refuse(client->connection, MHD_HTTP_SERVICE_UNAVAILABLE, "too many such requests are waiting\n");
    request.host = g_strdup(host);
    client->request = request;
    MHD_suspend_connection(client->connection);
    move_client(client, &server->others, &server->waiting, 0);
    g_cond_signal(&server->has_work);
    return MHD_YES;
}

static enum MHD_Result take_request(void *data, struct MHD_Connection *connection, const char *path, const char *method,
                                    const char *version G_GNUC_UNUSED, const char *upload G_GNUC_UNUSED,
                                    size_t *upload_size G_GNUC_UNUSED,
                                    void **state G_GNUC_UNUSED) { // NOLINT(readability-non-const-parameter)
    struct server *server = data;
    struct client *client = client_of(connection);
    if (client->status)
        return respond(connection, client->status,
                       client->status == MHD_HTTP_OK ? client->request.endpoint->content_type : NULL,
                       g_bytes_get_data(client->body, NULL), g_bytes_get_size(client->body));
    const char *refusal = access_refuses_peer(server->access, client->fd);
    if (refusal)
        return refuse(connection, MHD_HTTP_FORBIDDEN, refusal);
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (!access_takes_host(server->access, host))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "Host must be given, and without --token-file be localhost or a loopback address\n");
    if (!access_takes_token(server->access,
                            MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION)))
        return refuse(connection, MHD_HTTP_UNAUTHORIZED, "send the token as a bearer token or as the password\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served\n");
    const struct endpoint *endpoint = endpoints;
    while (endpoint->path && strcmp(endpoint->path, path) != 0)
        endpoint++;
    if (!endpoint->path)
        return refuse(connection, MHD_HTTP_NOT_FOUND, "/debug/pprof/ lists what is served\n");
    struct request request = {endpoint, .seconds = MAX(endpoint->usual_seconds, 0)};
    if (!read_number(connection, "pid", INT_MAX, &request.pid) ||
        (endpoint->usual_seconds >= 0 && !read_number(connection, "seconds", MOST_SECONDS, &request.seconds)))
        return refuse(connection, MHD_HTTP_BAD_REQUEST,
                      "pid must be a whole number above 0, and seconds one from 1 to 600\n");
    return enqueue(server, client, request, host);
}

/* Needs the mutex. */
static void answer(struct server *server, struct client *client, unsigned status, GBytes *body) {
    g_clear_pointer(&client->request.earlier, g_ptr_array_unref);
    client->status = status;
    client->body = g_bytes_ref(body);
    move_client(client, &server->waiting, &server->others, READING_US);
    MHD_resume_connection(client->connection);
}

static bool is_alike(const struct request *a, const struct request *b) {
    return a->endpoint == b->endpoint && a->pid == b->pid && !a->seconds && !b->seconds &&
           g_str_equal(a->host, b->host);
}

/* Returns the answer; or NULL if it was the first half of a delta. */
static GBytes *work(struct fleet *fleet, struct request *request, size_t held_bytes, unsigned *status) {
    g_autoptr(GError) error = NULL;
    char *text = NULL;
    size_t size = 0;
    bool begins = request->seconds && !request->earlier;
    fleet_begin(fleet, held_bytes, begins);
    FILE *out = open_memstream(&text, &size);
    fleet->profile->skips_sizes = request->endpoint != endpoints; /* only the page shows them */
    if (begins)
        request->earlier = request_capture(fleet, request, &error);
    bool is_done = begins ? !error : request->endpoint->write(fleet, request, out, &error);
    if (!is_done)
        fprintf(out, "%s\n", error->message);
    fclose(out);
    fleet_tidy(fleet);
    *status = is_done ? MHD_HTTP_OK : error->code == FLEET_NOT_FOUND ? MHD_HTTP_NOT_FOUND : MHD_HTTP_BAD_REQUEST;
    if (fleet->allowance.was_short) {
        static const char message[] = "the server's memory would pass its --max-memory\n";
        free(text);
        *status = MHD_HTTP_SERVICE_UNAVAILABLE;
        return g_bytes_new_static(message, strlen(message));
    }
    g_autoptr(GBytes) body = g_bytes_new_with_free_func(text, size, free, text);
    return begins && is_done ? NULL : g_steal_pointer(&body);
}

/* Needs the mutex. The readings that other clients' deltas hold, and the answers that have not been read. */
static size_t count_held_bytes(const struct server *server, const struct client *served) {
    g_autoptr(GHashTable) bodies = g_hash_table_new(NULL, NULL);
    size_t bytes = 0;
    for (const GList *link = server->waiting.head; link; link = link->next) {
        const GPtrArray *earlier = link->data == served ? NULL : ((const struct client *)link->data)->request.earlier;
        for (unsigned i = 0; earlier && i < earlier->len; i++)
            bytes += ((const struct snapshot *)earlier->pdata[i])->size;
    }
    for (const GList *link = server->others.head; link; link = link->next) {
        GBytes *body = ((const struct client *)link->data)->body;
        bytes += body && g_hash_table_add(bodies, body) ? g_bytes_get_size(body) : 0;
    }
    return bytes;
}

/* Needs the mutex. All who ask the same get one answer, so a flood of one request costs little. */
static void serve_client(struct server *server, struct client *client) {
    unsigned status = 0;
    server->last_served = client->request.endpoint;
    size_t held_bytes = count_held_bytes(server, client);
    g_mutex_unlock(&server->mutex);
    g_autoptr(GBytes) body = work(server->fleet, &client->request, held_bytes, &status);
    g_mutex_lock(&server->mutex);
    if (!body) {
        client->due_us = g_get_monotonic_time() + (int64_t)client->request.seconds * G_USEC_PER_SEC;
        return;
    }
    for (GList *link = server->waiting.head, *next; link; link = next) {
        next = link->next;
        if (link->data != client && is_alike(&((struct client *)link->data)->request, &client->request))
            answer(server, link->data, status, body);
    }
    answer(server, client, status, body);
}

/* Needs the mutex. Nothing else notices that a client has hung up during its delta. */
static void drop_clients(struct server *server, int64_t now_us) {
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    for (const GList *link = server->others.head; link; link = link->next)
        if (((const struct client *)link->data)->due_us <= now_us)
            shutdown(((const struct client *)link->data)->fd, SHUT_RDWR);
    for (GList *link = server->waiting.head, *next; link; link = next) {
        struct client *client = link->data;
        next = link->next;
        if (server->is_ending ||
            (client->request.earlier && poll(&(struct pollfd){client->fd, POLLRDHUP, 0}, 1, 0) > 0))
            answer(server, client, MHD_HTTP_SERVICE_UNAVAILABLE, nothing);
    }
}

static bool has_ended(int pid) {
    g_autofree char *status = pid ? proc_read(pid, pid, "status", NULL) : NULL;
    return pid &&
           (!status || (strchr("ZX", proc_status_state(status)) && proc_status_number(status, "Threads", 10) < 2));
}

/* Needs the mutex. Of those that are due, endpoints take turns, so that a flood at one does not hold up the others.
 * With none due, it is the one that will be first. */
static struct client *choose_client(const struct server *server, int64_t now_us) {
    enum { MANY_ENDPOINTS = 64 };
    struct client *chosen = NULL;
    int64_t least = INT64_MAX;
    for (const GList *link = server->waiting.head; link; link = link->next) {
        struct client *client = link->data;
        int64_t turn = (client->request.endpoint - server->last_served - 1 + MANY_ENDPOINTS) % MANY_ENDPOINTS;
        int64_t rank = client->due_us > now_us ? client->due_us : turn - MANY_ENDPOINTS;
        chosen = rank < least ? client : chosen;
        least = MIN(rank, least);
    }
    return chosen;
}

static void serve_until_end(struct server *server) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->mutex);
    for (int64_t tick_us = 0; !server->is_ending;) {
        int64_t now_us = g_get_monotonic_time();
        if (now_us >= tick_us || is_stopped) {
            server->is_ending = is_stopped || has_ended(server->fleet->options.pid);
            drop_clients(server, now_us);
            tick_us = now_us + TICK_US;
            g_mutex_unlock(&server->mutex);
            fleet_watch(server->fleet);
            g_mutex_lock(&server->mutex);
        }
        struct client *first = choose_client(server, now_us);
        if (first && first->due_us <= now_us)
            serve_client(server, first);
        else if (!server->is_ending)
            g_cond_wait_until(&server->has_work, &server->mutex, first ? MIN(first->due_us, tick_us) : tick_us);
    }
}

static void note_stop(int number) {
    is_stopped = number;
}

bool server_run(struct access *access, struct fleet *fleet, GError **error) {
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (signal(numbers[i], note_stop) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    struct server server = {access, fleet, .last_served = endpoints};
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, take_request, &server,
                         MHD_OPTION_LISTEN_SOCKET, access->fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES, MHD_OPTION_NOTIFY_CONNECTION,
                         note_connection, &server, MHD_OPTION_END);
    if (!daemon)
        return error_set(error, "cannot start the HTTP server at %s", access->url);
    access->fd = -1; /* the daemon closes it */
    serve_until_end(&server);
    MHD_stop_daemon(daemon);
    return true;
}

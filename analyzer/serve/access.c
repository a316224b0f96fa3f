#include "analyzer/serve/access.h"

#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "analyzer/base/text_file.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LEAST_TOKEN_BYTES = 16, MOST_TOKEN_BYTES = 4096 };

/* Digests are compared, so the time that takes tells nothing of the token. */
static char *digest_of(const char *token) {
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

static bool read_token(struct access *access, const char *path, GError **error) {
    g_autofree char *text = text_file_read(path, "token", MOST_TOKEN_BYTES, error);
    if (!text) {
        g_prefix_error(error, "--token-file ");
        return false;
    }
    const char *token = g_strstrip(text);
    if (strlen(token) < LEAST_TOKEN_BYTES || !g_regex_match_simple("^[!-~]+$", token, G_REGEX_RAW, 0))
        return error_set(error, "--token-file %s: it must hold one word of at least %d ASCII characters", path,
                         LEAST_TOKEN_BYTES);
    return (access->digest = digest_of(token));
}

/* "[::1]:80" gives "::1" and "80". NULL if it is no such text; a missing port is "". */
static char *split_address(const char *text, char **port) {
    g_auto(GStrv) parts = g_regex_split_simple("^(?|\\[([^]]+)]|([^:\\[]*))(?::(\\d{1,5}))?$()", text, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 3)
        return NULL;
    *port = g_strdup(parts[2]);
    return g_strdup(parts[1]);
}

static bool is_loopback(const char *host) {
    struct in_addr old;
    struct in6_addr new;
    return !g_ascii_strcasecmp(host, "localhost") ||
           (inet_pton(AF_INET, host, &old) == 1 && ntohl(old.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) ||
           (inet_pton(AF_INET6, host, &new) == 1 && IN6_IS_ADDR_LOOPBACK(&new));
}

static int listen_at(struct access *access, const struct addrinfo *address) {
    struct sockaddr_storage bound;
    socklen_t size = sizeof(bound);
    char host[NI_MAXHOST], port[NI_MAXSERV];
    access->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (access->fd < 0 || setsockopt(access->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(access->fd, address->ai_addr, address->ai_addrlen) != 0 || listen(access->fd, SOMAXCONN) != 0 ||
        getsockname(access->fd, (struct sockaddr *)&bound, &size) != 0)
        return errno;
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    access->url = g_strdup_printf(strchr(host, ':') ? "http://[%s]:%s/" : "http://%s:%s/", host, port);
    return 0;
}

/* A user namespace shows all the users that it does not map as one. */
static uid_t find_unknown_user(void) {
    g_autofree char *map = proc_read(getpid(), getpid(), "uid_map", NULL), *user = NULL;
    if (!map || strstr(map, " 4294967295"))
        return (uid_t)-1;
    g_file_get_contents("/proc/sys/kernel/overflowuid", &user, NULL, NULL);
    return (uid_t)strtoul(user ?: "65534", NULL, 10);
}

bool access_open(struct access *access, const char *address, const char *token_file, GError **error) {
    *access = (struct access){.fd = -1, .unknown_user = find_unknown_user()};
    g_autofree char *port = NULL, *host = split_address(address, &port);
    if (!host || !g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, NULL, NULL))
        return error_set(error, "--listen '%s': write it like 127.0.0.1:6060, [::1]:6060 or :6060", address);
    if (!token_file && !is_loopback(host))
        return error_set(error, "--listen %s is not on loopback, so it needs --token-file", address);
    if (token_file && !read_token(access, token_file, error))
        return false;
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(!g_ascii_strcasecmp(host, "localhost") ? "127.0.0.1"
                              : *host                                ? host
                                                                     : NULL,
                              port, &(struct addrinfo){.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return error_set(error, "--listen %s: %s", address, gai_strerror(failure));
    failure = listen_at(access, found);
    freeaddrinfo(found);
    return !failure || error_set(error, "--listen %s: %s", address, g_strerror(failure));
}

void access_deinit(struct access *access) {
    if (access->fd > 0)
        close(access->fd);
    g_free(access->url);
    g_free(access->digest);
}

/* A browser and `go tool pprof` can send it only as a password. */
bool access_takes_token(const struct access *access, const char *authorization) {
    if (!access->digest || !authorization)
        return !access->digest;
    const char *space = strrchr(authorization, ' '); /* Prometheus 2.42's discovery leaves out "Bearer" */
    const char *value = space ? space + 1 : authorization;
    gsize size = 0;
    g_autofree guchar *bytes = g_ascii_strncasecmp(authorization, "Basic ", 6) ? NULL : g_base64_decode(value, &size);
    g_autofree char *pair = g_strndup((const char *)bytes, size);
    g_autofree char *digest = digest_of(pair && strchr(pair, ':') ? strchr(pair, ':') + 1 : value);
    return g_str_equal(digest, access->digest);
}

union address {
    struct sockaddr_in6 new;
    struct sockaddr_in old;
    struct sockaddr any;
};

static void describe_end(const union address *address, __be16 *port, __be32 host[4]) {
    *port = address->new.sin6_port; /* in the same place in both */
    if (address->any.sa_family == AF_INET)
        *host = address->old.sin_addr.s_addr;
    else
        memcpy(host, &address->new.sin6_addr, sizeof(address->new.sin6_addr));
}

/* Asks the kernel for the socket at the other end, as `ss` does. */
static bool find_peer(int fd, struct inet_diag_msg *peer) {
    union address ours = {0}, theirs = {0};
    if (getsockname(fd, &ours.any, &(socklen_t){sizeof(ours)}) != 0 ||
        getpeername(fd, &theirs.any, &(socklen_t){sizeof(theirs)}) != 0)
        return false;
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {{.nlmsg_len = sizeof(question), .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
                  {.sdiag_family = (uint8_t)ours.any.sa_family,
                   .sdiag_protocol = IPPROTO_TCP,
                   .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    describe_end(&theirs, &question.body.id.idiag_sport, question.body.id.idiag_src);
    describe_end(&ours, &question.body.id.idiag_dport, question.body.id.idiag_dst);
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer = {0};
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool is_found = send(kernel, &question, sizeof(question), 0) == sizeof(question) &&
                    recv(kernel, &answer, sizeof(answer), 0) == sizeof(answer) &&
                    answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    *peer = answer.body;
    /* A socket that has been closed shows as root's, with no inode. For one that is gone, a listener may show. */
    return is_found && peer->idiag_inode && peer->id.idiag_dport == question.body.id.idiag_dport;
}

const char *access_refuses_peer(const struct access *access, int fd) {
    struct inet_diag_msg peer;
    if (access->digest)
        return NULL;
    if (!find_peer(fd, &peer) || peer.idiag_uid == access->unknown_user)
        return "the kernel does not tell which user asks; start the server with --token-file\n";
    return peer.idiag_uid == 0 || peer.idiag_uid == geteuid()
               ? NULL
               : "without --token-file, only the server's own user and root are answered\n";
}

bool access_takes_host(const struct access *access, const char *host) {
    g_autofree char *port = NULL, *name = host ? split_address(host, &port) : NULL;
    return name && (access->digest || is_loopback(name));
}

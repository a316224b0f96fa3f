#include "analyzer/serve/access.h"

#include "analyzer/base/error.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_TOKEN_BYTES = 16, MOST_TOKEN_BYTES = 4096 };

/* Digests are compared, so the time that takes tells nothing of the token. */
static char *digest_of(const char *token) {
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

static bool read_token(struct access *access, const char *path, GError **error) {
    struct stat status;
    g_autofree char *text = NULL;
    if (stat(path, &status) != 0)
        return error_set(error, "--token-file %s: %s", path, g_strerror(errno));
    if (S_ISCHR(status.st_mode) || status.st_size > MOST_TOKEN_BYTES)
        return error_set(error, "--token-file %s: it is too large for a token", path);
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    const char *token = g_strstrip(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0));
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

bool access_open(struct access *access, const char *address, const char *token_file, GError **error) {
    *access = (struct access){.fd = -1};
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

bool access_takes_host(const struct access *access, const char *host) {
    g_autofree char *port = NULL, *name = host ? split_address(host, &port) : NULL;
    return name && (access->digest || is_loopback(name));
}

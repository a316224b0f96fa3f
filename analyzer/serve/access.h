/* Where the server listens, and who may ask it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct access {
    int fd;       /* that listens */
    char *url;    /* with the port that it got */
    char *digest; /* of the token; NULL if there is none */
    uid_t unknown_user;
};

/* `token_file` may be NULL, but only for an address on loopback. */
bool access_open(struct access *access, const char *address, const char *token_file, GError **error);
void access_deinit(struct access *access);

/* By the user at the other end of a connection, which counts only with no token. Returns a line for the client, or NULL
 * if it may ask. */
const char *access_refuses_peer(const struct access *access, int fd);

/* By a request's Authorization header, which may be NULL. */
bool access_takes_token(const struct access *access, const char *authorization);

/* By its Host header. With no token, a page of another site must not reach the server by a name of its own. */
bool access_takes_host(const struct access *access, const char *host);

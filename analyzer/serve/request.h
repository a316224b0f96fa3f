/* What a client may ask for. */
#pragma once

#include "analyzer/serve/fleet.h"

struct request;

struct endpoint {
    const char *path, *content_type;
    /* Fails with a message for the client. */
    bool (*write)(struct fleet *fleet, const struct request *request, FILE *out, GError **error);
    int most_waiting;  /* of its requests at a time; more are refused */
    int usual_seconds; /* for a delta; -1 if it has none */
    const char *needs; /* the event that it shows, or NULL */
};

/* Ends in a row of zeros. */
extern const struct endpoint endpoints[];

struct request {
    const struct endpoint *endpoint;
    int pid;            /* 0 for all */
    int seconds;        /* 0 if it is no delta */
    char *host;         /* as the client calls the server */
    GPtrArray *earlier; /* for a delta, from request_capture */
};

/* A new array of snapshots, of the processes that it asks for. */
GPtrArray *request_capture(struct fleet *fleet, const struct request *request, GError **error);

bool metrics_write(struct fleet *fleet, const struct request *request, FILE *out, GError **error);

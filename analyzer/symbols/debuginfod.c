#include "analyzer/symbols/debuginfod.h"

#include <dlfcn.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct debuginfod {
    void *library;
    void *client;
};

static struct debuginfod *debuginfod_create(void) {
    struct debuginfod *server = g_new0(struct debuginfod, 1);
    server->library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (server->library)
        server->client = ((void *(*)(void))dlsym(server->library, "debuginfod_begin"))();
    else
        fprintf(stderr, "analyzer: DEBUGINFOD_URLS is set, but libdebuginfod is not installed\n");
    return server;
}

char *debuginfod_fetch(struct debuginfod **server, enum debuginfod_part part, const char *build_id) {
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    /* The id becomes part of a URL and of a path in the cache. */
    if (!urls || !*urls || !*build_id || build_id[strspn(build_id, "0123456789abcdef")])
        return NULL;
    *server = *server ?: debuginfod_create();
    if (!(*server)->client)
        return NULL;
    int (*find)(void *client, const char *build_id, int zero_for_hex, char **path) = dlsym(
        (*server)->library, part == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable" : "debuginfod_find_debuginfo");
    char *path = NULL;
    int fd = find((*server)->client, build_id, 0, &path);
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}

void debuginfod_destroy(struct debuginfod *server) {
    if (server->client)
        ((void (*)(void *))dlsym(server->library, "debuginfod_end"))(server->client);
    g_free(server);
}

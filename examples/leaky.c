/* Three kinds of memory that look alike from outside: a cache that is kept, scratch space that is freed, and
 * sessions that are lost on an error path.
 * usage: leaky [REQUESTS]; every tenth request loses 256 bytes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_SLOTS = 64, PAGE_BYTES = 16384, SESSION_BYTES = 256 };

char *page_cache[CACHE_SLOTS];

static void *xcalloc(size_t size) {
    void *block = calloc(1, size);
    if (!block) {
        perror("leaky");
        exit(1);
    }
    return block;
}

static __attribute__((noinline)) const char *load_page(long request) {
    char **slot = &page_cache[request % CACHE_SLOTS];
    if (!*slot) {
        *slot = xcalloc(PAGE_BYTES);
        memset(*slot, 'x', PAGE_BYTES - 1);
    }
    return *slot;
}

static __attribute__((noinline)) char *open_session(long request) {
    char *session = xcalloc(SESSION_BYTES);
    snprintf(session, SESSION_BYTES, "user-%ld", request);
    return session;
}

static __attribute__((noinline)) size_t render_reply(const char *session, const char *page) {
    char *reply = xcalloc(SESSION_BYTES + PAGE_BYTES);
    snprintf(reply, SESSION_BYTES + PAGE_BYTES, "%s %s", session, page);
    size_t length = strlen(reply);
    free(reply);
    return length;
}

static __attribute__((noinline)) size_t handle_request(long request) {
    char *session = open_session(request);
    if (request % 10 == 0)
        return 0; // NOLINT(clang-analyzer-unix.Malloc): the leak that this example is about
    size_t length = render_reply(session, load_page(request));
    free(session);
    return length;
}

int main(int argc, char **argv) {
    char *rest = "";
    long requests = argc > 1 ? strtol(argv[1], &rest, 10) : 1000;
    if (argc > 2 || *rest || requests <= 0) {
        fprintf(stderr, "usage: leaky [REQUESTS]\n");
        return 2;
    }
    size_t sent = 0;
    for (long request = 0; request < requests; request++)
        sent += handle_request(request);
    printf("sent %zu bytes\n", sent);
    return 0;
}

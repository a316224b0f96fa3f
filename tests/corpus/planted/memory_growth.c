// A server answers requests at a steady rate. Its cache of pages is far larger than its audit trail, but fills and
// levels off; the trail is never trimmed.
// kind: growth
// function: audit_request
#include "../corpus.h"
#include <string.h>

enum { REQUESTS = 400, PAGES = 60 };
void *pages[PAGES], *trail[REQUESTS];

NOINLINE static void cache_page(int request) {
    free(pages[request % PAGES]);
    pages[request % PAGES] = memset(malloc(500000), 1, 500000);
}

NOINLINE static void audit_request(int request) {
    trail[request] = memset(malloc(16000), 1, 16000);
}

int main(void) {
    for (int request = 0; request < REQUESTS; request++) {
        usleep(4000);
        cache_page(request);
        audit_request(request);
    }
}

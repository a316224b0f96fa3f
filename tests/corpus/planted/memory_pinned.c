// An import parses rows, keeps a short key of every other one, and frees the rows. The keys lie among them, so no
// page is returned. The rows made the peak, and are not the cause.
// kind: fragmentation
// function: intern_key
#include "../corpus.h"
#include <malloc.h>
#include <string.h>

enum { ROWS = 60000 };
void *rows[ROWS], *keys[ROWS];

NOINLINE static void parse_row(int row) {
    rows[row] = memset(malloc(1200), 1, 1200);
}

NOINLINE static void intern_key(int row) {
    keys[row] = memset(malloc(32), 1, 32);
}

int main(void) {
    for (int row = 0; row < ROWS; row++) {
        parse_row(row);
        if (row % 2)
            intern_key(row);
    }
    for (int row = 0; row < ROWS; row++)
        free(rows[row]);
    malloc_trim(0);
    usleep(500000);
}

/* A deterministic program, and the ways in which a commit could make it worse. Each argument turns one on. */
#include "cases.h"

#include <stdbool.h>

enum { ROWS = 1000, ROW_BYTES = 1000, MESSAGES = 200, MESSAGE_BYTES = 100, LOST_BYTES = 64, LOST_BLOCKS = 10 };

static void *rows[ROWS];

static bool given(const char *word) {
    for (char **argument = arguments + 1; *argument; argument++)
        if (strcmp(*argument, word) == 0)
            return true;
    return false;
}

FRAME void load_rows(void) {
    for (int i = 0; i < ROWS; i++)
        rows[i] = malloc(ROW_BYTES);
}

FRAME void *build_index(size_t bytes) {
    return keep(malloc(bytes));
}

FRAME void format_message(void) {
    free(keep(malloc(MESSAGE_BYTES)));
}

FRAME void send_messages(int count) {
    for (int i = 0; i < count; i++)
        format_message();
}

FRAME void lose_blocks(void) {
    for (int i = 0; i < LOST_BLOCKS; i++)
        keep(calloc(1, LOST_BYTES));
}

FRAME void handle_request(void) {
    lose_blocks();
}

FRAME void handle_retry(void) {
    lose_blocks();
}

/* One lost block that holds the only pointer to another. */
FRAME void *make_leaf(void) {
    return keep(calloc(1, LOST_BYTES));
}

FRAME void lose_tree(void) {
    void **root = calloc(1, LOST_BYTES);
    *root = NULL;
    rows[0] = root;
}

FRAME void fill_tree(void) {
    *(void **)rows[0] = make_leaf();
    rows[0] = NULL;
}

/* A stale pointer on the stack would keep a lost block reachable. */
FRAME void wipe_stack(void) {
    char area[1 << 14];
    memset(keep(area), 0, sizeof(area));
}

static void *work(void *unused) {
    name_thread("sender");
    send_messages(MESSAGES);
    return unused;
}

int main(int argc, char **argv) {
    (void)argc;
    arguments = argv;
    load_rows();
    free(build_index(given("index") ? 120000 : 20000));
    for (int i = 0; i < ROWS; i++)
        free(rows[i]);
    memset(rows, 0, sizeof(rows));
    if (given("thread"))
        join(start(work, NULL));
    else if (!given("quiet"))
        send_messages(given("chatty") ? 2 * MESSAGES : MESSAGES);
    if (given("leak"))
        handle_request();
    if (given("retry"))
        handle_retry();
    if (given("tree")) {
        lose_tree();
        fill_tree();
    }
    wipe_stack();
    if (given("abort"))
        abort();
    return given("fail") ? 3 : 0;
}

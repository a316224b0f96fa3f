// Sessions queue their records for one journal thread, which syncs the file after every page. Where a sync is free,
// as on tmpfs, the same function is the slow one by its CPU time.
// function: append_record
// events: +cpu
#include "../corpus.h"
#include <fcntl.h>

static struct queue records = QUEUE_INIT;
static int journal;

NOINLINE static void append_record(long record) {
    static char page[4096];
    for (long part = 0; part < 16; part++) {
        check(pwrite(journal, page, sizeof page, (record % 16 * 16 + part) * 4096) == sizeof page);
        check(fdatasync(journal) == 0);
    }
}

static void *journal_writer(void *unused) {
    for (long record; (record = queue_pop(&records)) != END;)
        append_record(record);
    return unused;
}

static void *session(void *unused) {
    for (long record = 0; running(); record++)
        queue_push(&records, record);
    return unused;
}

int main(void) {
    journal = open("journal", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    check(journal >= 0);
    unlink("journal");
    start_idle_pool(5);
    start_timer(200);
    pthread_t writer = spawn("journal", journal_writer, NULL);
    run_team("session", 3, session);
    queue_push(&records, END);
    pthread_join(writer, NULL);
}

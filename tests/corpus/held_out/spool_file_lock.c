// Delivery processes share a mailbox under flock, and scan each message before they let go of it.
// function: scan_attachment
// events: +cpu
#include "../corpus.h"

#include <fcntl.h>
#include <sys/file.h>

enum { AGENTS = 4 };

static NOINLINE void scan_attachment(void) {
    COMPUTE_MS(6);
}

static NOINLINE void deliver(int mailbox) {
    static const char message[] = "From postmaster\n\nHello\n";
    check(flock(mailbox, LOCK_EX) == 0);
    scan_attachment();
    check(write(mailbox, message, sizeof message - 1) > 0);
    check(flock(mailbox, LOCK_UN) == 0);
}

static NOINLINE void run_agent(const char *path) {
    // Each opens the file itself, since an inherited descriptor would share the lock.
    int mailbox = open(path, O_WRONLY | O_APPEND);
    check(mailbox >= 0);
    while (running()) {
        deliver(mailbox);
        SLEEP_MS(1);
    }
    close(mailbox);
}

int main(void) {
    char path[] = "mailbox-XXXXXX";
    int created = mkstemp(path);
    check(created >= 0);
    close(created);
    for (int i = 0; i < AGENTS; i++) {
        pid_t child = fork();
        check(child >= 0);
        if (child == 0) {
            run_agent(path);
            return 0;
        }
    }
    start_listener();
    start_idle_pool(5);
    while (wait(NULL) > 0) {
    }
    return unlink(path) != 0;
}

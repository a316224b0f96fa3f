// Twelve request threads each hand a token to the one thread that has the key, and wait for its answer.
// function: sign_token
// events: +cpu
#include "../corpus.h"

#include <semaphore.h>

enum { HANDLERS = 12 };

static struct queue requests = QUEUE_INIT;
static sem_t answered[HANDLERS];

static NOINLINE void sign_token(void) {
    COMPUTE_MS(3);
}

static void *signer(void *unused) {
    for (long handler = queue_pop(&requests); handler != END; handler = queue_pop(&requests)) {
        sign_token();
        sem_post(&answered[handler]);
    }
    return unused;
}

static NOINLINE void parse_login(void) {
    COMPUTE_MS(0.4);
}

static void *handle_logins(void *index) {
    long self = (long)index;
    while (running()) {
        parse_login();
        queue_push(&requests, self);
        while (sem_wait(&answered[self]) != 0) {
        }
    }
    return NULL;
}

int main(void) {
    for (int i = 0; i < HANDLERS; i++)
        check(sem_init(&answered[i], 0, 0) == 0);
    start_idle_pool(16);
    start_listener();
    pthread_t thread = spawn("signer", signer, NULL);
    run_team("http", HANDLERS, handle_logins);
    queue_push(&requests, END);
    pthread_join(thread, NULL);
    return 0;
}

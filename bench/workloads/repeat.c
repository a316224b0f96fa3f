/* Runs a command again and again, one run after another.
 * usage: repeat TIMES COMMAND... */
#include "timing.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static long times;
static char **command;

static void *worker(void *unused) {
    for (long i = 0; i < times; i++) {
        pid_t child;
        int status;
        if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0 || waitpid(child, &status, 0) < 0 ||
            status != 0)
            exit(1);
    }
    return unused;
}

int main(int argc, char **argv) {
    if (argc < 3)
        return fprintf(stderr, "usage: repeat TIMES COMMAND...\n"), 2;
    times = number(argv[1]);
    command = argv + 2;
    time_threads(0, worker, times);
}

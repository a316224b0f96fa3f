#include "analyzer/attach/keeper.h"

#include "analyzer/base/error.h"
#include "common/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWER_BYTES = 2 * PATH_MAX, ANSWER_DONE = 'D', ANSWER_ERROR = 'E' };

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

static int control_fds[2];

bool keeper_is_told_to_end(uint64_t wait_ns) {
    const struct timespec timeout = {(time_t)(wait_ns / SECOND_NS), (long)(wait_ns % SECOND_NS)};
    return ppoll(&(struct pollfd){control_fds[0], POLLIN, 0}, 1, &timeout, NULL) > 0;
}

static G_GNUC_NORETURN void become_keeper(keeper_work *work, const void *argument, int answer_fd) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    close(control_fds[1]);
    g_autoptr(GError) error = NULL;
    g_autofree char *answer = work(argument, &error);
    dprintf(answer_fd, "%c%s", answer ? ANSWER_DONE : ANSWER_ERROR, answer ?: error->message);
    _exit(0);
}

static void tell_to_end(int number G_GNUC_UNUSED) {
    int saved_errno = errno;
    ssize_t written G_GNUC_UNUSED = write(control_fds[1], "", 1);
    errno = saved_errno;
}

char *keeper_run(int pid, keeper_work *work, const void *argument, GError **error) {
    int answer_fds[2];
    char answer[ANSWER_BYTES] = "";
    struct sigaction old[G_N_ELEMENTS(ending_signals)];
    if (pipe2(control_fds, O_CLOEXEC | O_NONBLOCK) != 0 || pipe2(answer_fds, O_CLOEXEC) != 0) {
        error_set(error, "cannot make a pipe: %s", g_strerror(errno));
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(old); i++)
        sigaction(ending_signals[i], &(struct sigaction){.sa_handler = tell_to_end, .sa_flags = SA_RESTART}, &old[i]);
    int keeper = fork();
    if (keeper == 0)
        become_keeper(work, argument, answer_fds[1]);
    close(answer_fds[1]);
    if (keeper > 0)
        waitpid(keeper, NULL, 0);
    ssize_t length = read(answer_fds[0], answer, sizeof(answer) - 1);
    for (size_t i = 0; i < G_N_ELEMENTS(old); i++)
        sigaction(ending_signals[i], &old[i], NULL);
    close(answer_fds[0]);
    close(control_fds[0]);
    close(control_fds[1]);
    if (*answer == ANSWER_DONE)
        return g_strdup(answer + 1);
    error_set(error, "pid %d: %s", pid,
              length > 0 ? answer + 1 : "the analyzer's second process has ended early, or did not start");
    return NULL;
}

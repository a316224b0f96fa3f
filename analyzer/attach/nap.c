#include "analyzer/attach/nap.h"

#include "analyzer/base/proc.h"
#include "analyzer/ledger/snapshot.h"

#include <sched.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MILLION = 1000000, FIELDS_BEFORE_CPU = 37, STOP_CPU_NS = 500000, MOST_DRIFT = 1000 /* one part in */ };

/* A line is "NAME : NUMBER". Times are milliseconds, with six decimals. */
static uint64_t read_figure(const char *figures, const char *name) {
    char *rest = figures ? strstr(figures, name) : NULL;
    uint64_t whole = rest && (rest = strchr(rest, ':')) ? g_ascii_strtoull(rest + 1, &rest, 10) : 0;
    return rest && *rest == '.' ? whole * MILLION + g_ascii_strtoull(rest + 1, NULL, 10) : whole;
}

static struct nap read_figures(int pid, int tid) {
    g_autofree char *figures = proc_read(pid, tid, "sched", NULL);
    return (struct nap){read_figure(figures, "\nse.exec_start"), read_figure(figures, "\nse.sum_exec_runtime"),
                        read_figure(figures, "\nnr_voluntary_switches"), .seen_ns = snapshot_now_ns()};
}

struct nap nap_observe(int pid, int tid) {
    struct nap nap = read_figures(pid, tid);
    g_autofree char *line = proc_read(pid, tid, "stat", NULL);
    const char *field = line ? strrchr(line, ')') : NULL;
    if (!field || !g_str_has_prefix(field, ") S"))
        return (struct nap){0};
    for (int i = 0; field && i < FIELDS_BEFORE_CPU; i++)
        field = strchr(field + 1, ' ');
    nap.cpu = field ? (int)g_ascii_strtoll(field, NULL, 10) : CPU_SETSIZE;
    return nap.cpu < CPU_SETSIZE ? nap : (struct nap){0};
}

/* Each CPU has its own clock, which leaves out interrupts and stolen time. It can be read only by running there. */
static struct nap read_clock(int cpu) {
    cpu_set_t usual, only;
    struct nap own = {0};
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_getaffinity(0, sizeof(usual), &usual) != 0 || sched_setaffinity(0, sizeof(only), &only) != 0)
        return own;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0}); /* brings the figures up to date */
    own = read_figures(getpid(), getpid());
    sched_setaffinity(0, sizeof(usual), &usual);
    return own;
}

uint64_t nap_find_start_ns(const struct nap *nap, int pid, int tid) {
    static struct nap clocks[CPU_SETSIZE];
    struct nap stopped = nap->ran_ns ? read_figures(pid, tid) : *nap;
    if (stopped.sleeps != nap->sleeps + 1 || stopped.cpu_ns - nap->cpu_ns > STOP_CPU_NS)
        return snapshot_now_ns();
    struct nap *clock = &clocks[nap->cpu];
    if (clock->seen_ns < nap->seen_ns)
        *clock = read_clock(nap->cpu);
    if (clock->ran_ns < nap->ran_ns)
        return nap->seen_ns;
    uint64_t asleep_ns = clock->ran_ns - nap->ran_ns;
    return MIN(clock->seen_ns - MIN(asleep_ns - asleep_ns / MOST_DRIFT, clock->seen_ns), nap->seen_ns);
}

/* Scopes, counts and the calls of prof.h that read, pause and write. */
#define PROF_ENABLE
#include "include/prof.h"

#include "cases.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

static void churn(size_t size) {
    free(keep(malloc(size)));
}

static struct prof_counter counter_of(const char *name) {
    struct prof_counter counter;
    CHECK(prof_read_counter(name, &counter) == 0);
    return counter;
}

FRAME void inner(int early) {
    PROF_FUNCTION();
    churn(100);
    if (early)
        return;
    churn(10);
    usleep(5000);
}

FRAME void outer(void) {
    PROF_FUNCTION();
    churn(1000);
    for (int i = 0; i < 4; i++) {
        PROF_SCOPE("round");
        PROF_COUNT("tick");
        inner(i % 2);
        if (i == 3)
            break;
    }
}

/* Prints how long the outer scope can have taken. */
static void nesting(void) {
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    churn(7);
    outer();
    churn(7);
    printf("%ld\n", clock_ns(CLOCK_MONOTONIC) - start_ns);
}

FRAME void descend(int depth) {
    PROF_FUNCTION();
    churn(10);
    if (depth)
        descend(depth - 1);
    else
        usleep(20000);
}

static void recursion(void) {
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    descend(49);
    descend(49);
    printf("%ld\n", clock_ns(CLOCK_MONOTONIC) - start_ns);
}

static void *work(void *argument) {
    long number = (long)argument;
    char name[16];
    for (long i = 0; i < 1000 * number; i++) {
        PROF_SCOPE("job");
        churn((size_t)number);
    }
    snprintf(name, sizeof(name), "worker-%d", (unsigned char)number);
    name_thread(name);
    return NULL;
}

static void workers(void) {
    pthread_t threads[] = {start(work, (void *)1), start(work, (void *)2), start(work, (void *)3)};
    for (size_t i = 0; i < COUNT(threads); i++)
        join(threads[i]);
}

static void many_threads(void) {
    for (int i = 0; i < 1500; i++)
        join(start(work, (void *)1));
}

static void names(void) {
    char name[2000];
    for (int i = 0; i < 6; i++) {
        snprintf(name, sizeof(name), "route-%d", i % 3);
        PROF_SCOPE(name);
        name[0] = 'x';
    }
    memset(name, 'n', sizeof(name) - 1);
    name[sizeof(name) - 1] = '\0';
    PROF_COUNT(name);
    PROF_COUNT(keep(NULL));
    PROF_COUNT("");
    PROF_COUNT("<b>\"a\"\n\033[2J\xff");
}

static void too_many_names(void) {
    char name[16];
    for (int i = 0; i < 10500; i++) {
        snprintf(name, sizeof(name), "%d", i);
        PROF_COUNT(name);
    }
}

static jmp_buf landing;

FRAME void may_jump(int jumps) {
    PROF_FUNCTION();
    churn(10);
    if (jumps)
        longjmp(landing, 1);
}

static void jumping(void) {
    PROF_SCOPE("around");
    may_jump(0);
    if (!setjmp(landing))
        may_jump(1);
    churn(1000);
    may_jump(0);
    if (!setjmp(landing))
        may_jump(1);
    churn(1000);
}

static void *leave_thread(void *unused) {
    PROF_FUNCTION();
    churn(300);
    pthread_exit(unused);
}

static void never_ending(void) {
    join(start(leave_thread, NULL));
    PROF_FUNCTION();
    churn(500);
    usleep(10000);
    exit(0);
}

static void stuck(void) {
    PROF_FUNCTION();
    churn(500);
    PROF_MEM_ALLOC("pool", arguments, 64);
    puts("ready");
    pause();
}

static void forking(void) {
    PROF_COUNT("both");
    PROF_SCOPE("across");
    pid_t child = fork();
    PROF_COUNT("both");
    int status = 0;
    CHECK(!child || (waitpid(child, &status, 0) == child && status == 0));
}

static ucontext_t scheduler, fiber;

static void run_fiber(void) {
    PROF_SCOPE("fiber");
    churn(10);
    swapcontext(&fiber, &scheduler);
}

/* The two scopes overlap without nesting. */
static void fibers(void) {
    static char stack[1 << 16];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, run_fiber, 0);
    {
        PROF_SCOPE("scheduler");
        churn(100);
        swapcontext(&scheduler, &fiber);
    }
    churn(1000);
    swapcontext(&scheduler, &fiber);
}

static volatile sig_atomic_t handled;

static void on_alarm(int number) {
    (void)number;
    PROF_COUNT("handler");
    handled++;
}

static void in_handlers(void) {
    long rounds = 0;
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (; handled < 200; rounds++) {
        PROF_SCOPE("loop");
    }
    signal(SIGALRM, SIG_IGN);
    printf("%ld %d\n", rounds, handled);
}

/* The arguments are plugins, which are likely to be loaded at one address. */
static void plugins(void) {
    for (char **path = arguments + 2; *path; path++) {
        void *plugin = dlopen(*path, RTLD_NOW);
        CHECK(plugin != NULL);
        ((void (*)(void))dlsym(plugin, "plugin_work"))();
        CHECK(dlclose(plugin) == 0);
    }
}

static void alone(void) {
    struct prof_counter counter = {.calls = 1};
    struct prof_totals totals = {.alloc_count = 1};
    struct prof_settings settings = {.depth = 1};
    errno = EDOM;
    PROF_FUNCTION();
    prof_pause();
    prof_resume();
    CHECK(prof_read_counter("alone", &counter) == ENOSYS && !counter.calls);
    CHECK(prof_read_counters(&counter, 1) == 0);
    CHECK(prof_read_totals(&totals) == ENOSYS && !totals.alloc_count);
    CHECK(prof_read_settings(&settings) == ENOSYS && !settings.depth);
    CHECK(prof_snapshot("snapshot.json") == ENOSYS);
    CHECK(errno == EDOM && !dlerror());
}

static void reading_counters(void) {
    workers();
    struct prof_counter job = counter_of("job");
    CHECK(job.calls == 6000 && job.alloc_bytes == 14000 && !job.unfinished && !strcmp(job.name, "job"));
    CHECK(job.mean_ns == job.time_ns / 6000 && job.mean_ns <= job.max_ns && job.max_ns < job.time_ns);
    CHECK(counter_of("never used").calls == 0);

    struct prof_counter rows[4] = {[2].calls = 77};
    CHECK(prof_read_counters(NULL, 0) == 3 && prof_read_counters(rows, 2) == 3 && rows[2].calls == 77);
    CHECK(prof_read_counters(rows, COUNT(rows)) == 3);
    for (int i = 0; i < 3; i++)
        CHECK(rows[i].tid > 0 && rows[i].calls == 1000 * strtoul(rows[i].thread + strlen("worker-"), NULL, 10));

    PROF_SCOPE("open");
    churn(40);
    usleep(2000);
    struct prof_counter open = counter_of("open");
    CHECK(open.unfinished == 1 && open.alloc_bytes == 40 && open.blocked_ns && open.blocked_ns <= open.time_ns);
}

static void *free_block(void *block) {
    churn(5);
    free(block);
    return NULL;
}

static void reading_totals(void) {
    struct prof_totals before, after, own_before, own_after;
    join(start(free_block, NULL)); /* the first thread makes libc allocate */
    CHECK(prof_read_totals(&before) == 0 && prof_read_thread_totals(&own_before) == 0 && before.heap_is_exact);
    errno = EDOM;
    {
        PROF_SCOPE("a new name");
        PROF_MEM_ALLOC("a new pool", &before, 99);
    }
    CHECK(prof_read_totals(&after) == 0 && !memcmp(&before, &after, sizeof(after)) && errno == EDOM);

    void *kept = keep(malloc(3000));
    join(start(free_block, malloc(1 << 20)));
    usleep(2000);
    CHECK(prof_read_totals(&after) == 0 && prof_read_thread_totals(&own_after) == 0);
    CHECK(after.alloc_count - before.alloc_count == 3 && own_after.alloc_count - own_before.alloc_count == 2);
    CHECK(after.alloc_bytes - before.alloc_bytes == 3005 + (1 << 20));
    CHECK(after.live_bytes - before.live_bytes == 3000 && own_after.live_count - own_before.live_count == 1);
    CHECK(after.peak_bytes >= 3000 + (1 << 20) && own_after.blocked_ns > own_before.blocked_ns);
    free(kept);
}

static void print_settings(void) {
    struct prof_settings settings;
    struct prof_totals totals;
    PROF_COUNT("tick");
    CHECK(prof_read_settings(&settings) == 0 && prof_read_totals(&totals) == 0);
    printf("recording=%lu events=%lu sample_bytes=%lu depth=%lu delay_ns=%lu exact=%lu output=%s\n", settings.recording,
           settings.events, settings.sample_bytes, settings.depth, settings.delay_ns, totals.heap_is_exact,
           settings.output);
}

/* What programs built with an earlier and with a later header would ask. */
static void other_versions(void) {
    struct {
        struct prof_totals known;
        uint64_t later;
    } totals;
    churn(1);
    CHECK(libprof_is_present());
    memset(&totals, 0xff, sizeof(totals));
    CHECK(LIBPROF_TABLE->read_totals(0, &totals.known, sizeof(uint64_t)) == 0);
    CHECK(totals.known.alloc_count == 1 && totals.known.alloc_bytes == UINT64_MAX);
    CHECK(LIBPROF_TABLE->read_totals(0, &totals.known, sizeof(totals)) == 0);
    CHECK(totals.known.alloc_bytes == 1 && totals.later == 0);
}

static void *read_until_done(void *unused) {
    for (uint64_t last = 0; last < 6000;) {
        struct prof_counter job = counter_of("job"), rows[3];
        struct prof_totals totals;
        CHECK(job.calls >= last && job.alloc_bytes <= 14000 && job.unfinished <= job.calls);
        CHECK(prof_read_counters(rows, COUNT(rows)) <= 3);
        CHECK(prof_read_totals(&totals) == 0 && totals.live_bytes < 100000);
        last = job.calls;
    }
    return unused;
}

static void reading_meanwhile(void) {
    pthread_t reader = start(read_until_done, NULL);
    workers();
    join(reader);
}

FRAME void stage(size_t size) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    PROF_FUNCTION();
    PROF_COUNT("tick");
    pthread_mutex_lock(&mutex);
    churn(size);
    usleep(10000);
    pthread_mutex_unlock(&mutex);
}

static void pausing(void) {
    static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
    struct prof_settings settings;
    void *early = keep(malloc(50000));
    PROF_MEM_ALLOC("pool", early, 8);
    stage(1);
    pthread_mutex_lock(&held);
    prof_pause();
    prof_pause();
    CHECK(prof_read_settings(&settings) == 0 && settings.paused && !settings.recording);
    pthread_mutex_unlock(&held);
    PROF_MEM_FREE(early);
    free(early);
    void *unseen = keep(malloc(70000));
    stage(20);
    prof_resume();
    CHECK(prof_read_settings(&settings) == 0 && !settings.paused && settings.recording);
    free(unseen);
    stage(300);
}

static void snapshots(void) {
    stage(1);
    errno = EDOM;
    CHECK(prof_snapshot("snapshots/first.json") == 0);
    CHECK(prof_snapshot("snapshots/first.json/below") == ENOTDIR);
    CHECK(prof_snapshot("") == EINVAL && prof_snapshot(NULL) == EINVAL && errno == EDOM);
    stage(20);
}

MAIN(CASE(nesting), CASE(recursion), CASE(workers), CASE(many_threads), CASE(names), CASE(too_many_names),
     CASE(jumping), CASE(never_ending), CASE(stuck), CASE(forking), CASE(fibers), CASE(in_handlers), CASE(plugins),
     CASE(alone), CASE(reading_counters), CASE(reading_totals), CASE(print_settings), CASE(other_versions),
     CASE(reading_meanwhile), CASE(pausing), CASE(snapshots))

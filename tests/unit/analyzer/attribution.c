/* The time that is attributed to a cause is its true share, however many other causes there are. */
#include "analyzer/causes/origins.h"
#include "analyzer/findings/findings.h"
#include "tests/unit/analyzer/scene.h"

enum { RUN_MS = 3000, LARGEST_MS = 450 };

static struct finding first_of(struct scene *scene, enum finding_kind kind) {
    g_autoptr(GArray) findings = findings_collect(scene_view(scene, NULL));
    ARRAY_EACH (const struct finding, findings, finding)
        if (finding->kind == kind)
            return *finding;
    fail_msg("there is no finding of kind %s", finding_kind_name(kind));
    return (struct finding){0};
}

static int64_t rounded_ms(double time_ns) {
    return (int64_t)(time_ns / MS + 0.5);
}

static const struct node *first_wait(struct scene *scene, int thread) {
    const struct process *process = scene->profile->processes->pdata[0];
    return graph_task(graph_of(scene->view), &process->threads[thread])->waits->pdata[0];
}

static void await_worker(struct scene *scene, int thread, int worker) {
    SCENE_WAIT(scene, thread, .stack = "main;request;pthread_cond_wait", .kind = "condition", .count = 1000,
               .ms = RUN_MS, .waker = worker, .waker_stack = "work;reply;pthread_cond_signal");
}

/* The app waits for the whole run. So does its worker: at one large site, and at many small ones. */
TEST(the_largest_of_many_causes_gets_its_own_time_and_no_more) {
    /* Within each capacity, and past that of the shares, of a mix, and of the edges. */
    static const int small_counts[] = {6, 17, 51, 150};
    for (size_t i = 0; i < G_N_ELEMENTS(small_counts); i++) {
        int count = small_counts[i], small_ms = (RUN_MS - LARGEST_MS) / count;
        g_autoptr(Scene) scene = scene_create(RUN_MS, "exit");
        int app = scene_thread(scene, "app"), worker = scene_thread(scene, "worker");
        await_worker(scene, app, worker);
        SCENE_WAIT(scene, worker, .stack = "work;largest;fsync", .kind = "file", .count = 1, .ms = LARGEST_MS);
        for (int site = 0; site < count; site++) {
            g_autofree char *stack = g_strdup_printf("work;small_%d;fsync", site);
            SCENE_WAIT(scene, worker, .stack = stack, .kind = "file", .count = 1, .ms = small_ms);
        }
        struct finding finding = first_of(scene, FINDING_STALL);
        assert_string_equal(finding.function, "largest");
        assert_int_equal(finding.stall.blocked_ns, LARGEST_MS * MS);
        assert_string_equal(finding.stall.waiters[0].group->role, "app");
        assert_int_equal(rounded_ms((double)finding.stall.waiters[0].time_ns), LARGEST_MS);

        const struct node *node = first_wait(scene, app);
        assert_int_equal(rounded_ms(node->shares[0].part * node->time_ns), LARGEST_MS);
        assert_int_equal(rounded_ms(node->shares[1].part * node->time_ns), small_ms);
        assert_int_equal(rounded_ms(node->unattributed_part * node->time_ns),
                         MAX(count + 1 - NODE_SHARES, 0) * small_ms);
    }
}

/* The worker lives for a part of the wait only, so dividing the wait as its time is divided overshoots. */
TEST(nobody_waits_for_a_cause_longer_than_it_lasted) {
    g_autoptr(Scene) scene = scene_create(RUN_MS, "exit");
    int app = scene_thread(scene, "app"), worker = scene_thread(scene, "worker");
    await_worker(scene, app, worker);
    SCENE_WAIT(scene, worker, .stack = "work;largest;fsync", .kind = "file", .count = 1, .ms = LARGEST_MS);
    json_object_set_new(scene_thread_json(scene, worker), "lifetime_ns", json_integer(500 * MS));
    struct finding finding = first_of(scene, FINDING_STALL);
    assert_int_equal(finding.stall.blocked_ns, LARGEST_MS * MS);
    assert_int_equal(finding.stall.waiters[0].time_ns, LARGEST_MS * MS);
}

/* One waiter, and 100 holders that have 20 ms of the blame each. */
static struct scene *crowd(bool are_alike) {
    g_autoptr(Scene) scene = scene_create(RUN_MS, "exit");
    int lock = scene_lock(scene, "table");
    SCENE_WAIT(scene, scene_thread(scene, "app"), .stack = "main;pthread_mutex_lock", .kind = "mutex", .count = 100,
               .ms = 2000, .lock = lock);
    for (int i = 0; i < 100; i++) {
        g_autofree char *stack = g_strdup_printf("work;site_%d;fsync", are_alike ? 0 : i);
        scene_blame(scene, scene_thread(scene, "holder"), stack, lock, "file", 20);
    }
    scene_view(scene, NULL);
    return g_steal_pointer(&scene);
}

TEST(each_of_many_holders_gets_its_own_blame_and_the_rest_stays_with_the_lock) {
    g_autoptr(Scene) scene = crowd(false);
    const struct node *node = first_wait(scene, 0);
    assert_int_equal(node->edges->len, 32);
    ARRAY_EACH (const struct edge, node->edges, edge)
        assert_int_equal(rounded_ms(edge->time_ns), 20);
    assert_string_equal(node->shares[0].origin->name, "table");
    assert_int_equal(rounded_ms(node->shares[0].part * node->time_ns), 2000);
}

TEST(holders_at_one_stack_stand_for_each_other) {
    g_autoptr(Scene) scene = crowd(true);
    assert_int_equal(rounded_ms(node_caused_ns(first_wait(scene, 0))), 2000);
}

/* 60 workers with two nodes each are more than one node has edges for. */
TEST(a_large_pool_loses_none_of_the_time_that_it_caused) {
    g_autoptr(Scene) scene = scene_create(RUN_MS, "exit");
    int app = scene_thread(scene, "app");
    for (int i = 0; i < 60; i++) {
        int worker = scene_thread(scene, "worker");
        SCENE_WAIT(scene, app, .stack = "main;request;pthread_cond_wait", .kind = "condition", .count = 10,
                   .ms = RUN_MS / 60, .waker = worker, .waker_stack = "work;reply;pthread_cond_signal");
        SCENE_WAIT(scene, worker, .stack = "work;save;fsync", .kind = "file", .count = 1, .ms = 2000);
    }
    scene_view(scene, NULL);
    const struct node *node = first_wait(scene, app);
    assert_int_equal(rounded_ms(node->shares[0].part * node->time_ns), 2000);
    assert_int_equal(rounded_ms(node->shares[1].part * node->time_ns), 1000);
}

UNIT_MAIN(UNIT(the_largest_of_many_causes_gets_its_own_time_and_no_more),
          UNIT(nobody_waits_for_a_cause_longer_than_it_lasted),
          UNIT(each_of_many_holders_gets_its_own_blame_and_the_rest_stays_with_the_lock),
          UNIT(holders_at_one_stack_stand_for_each_other), UNIT(a_large_pool_loses_none_of_the_time_that_it_caused))

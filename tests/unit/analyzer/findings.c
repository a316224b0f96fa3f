#include "analyzer/findings/findings.h"

#include "analyzer/figures/samples.h"
#include "analyzer/figures/threads.h"
#include "analyzer/wording/wording.h"
#include "tests/unit/analyzer/scene.h"

/* "" when there is none of that kind. */
static const char *finding_of(struct scene *scene, const char *kind) {
    g_autoptr(GArray) findings = findings_collect(scene_view(scene, NULL));
    for (unsigned i = 0; i < findings->len; i++)
        if (strcmp(finding_kind_name(g_array_index(findings, struct finding, i).kind), kind) == 0)
            return wording_of_finding(scene->view, &g_array_index(findings, struct finding, i));
    return "";
}

static struct scene *convoy(int64_t blamed_ms) {
    struct scene *scene = scene_create(30000, "exit");
    int lock = scene_lock(scene, "q_lock");
    SCENE_WAIT(scene, scene_thread(scene, "request"), .stack = "serve;pthread_mutex_lock", .kind = "mutex", .count = 9,
               .ms = 20000, .lock = lock);
    scene_blame(scene, scene_thread(scene, "backend"), "backend_handler;flush_work;usleep", lock, "sleep", blamed_ms);
    return scene;
}

TEST(a_lock_s_sentence_names_the_holder_and_its_deed) {
    g_autoptr(Scene) scene = convoy(19400);
    assert_string_equal(finding_of(scene, "lock"),
                        "q_lock: threads waited 20.0 s; 97% of it while backend_handler slept in flush_work");
}

TEST(what_has_no_known_holder_is_shown_as_such) {
    g_autoptr(Scene) scene = convoy(8000);
    assert_string_equal(finding_of(scene, "lock"), "q_lock: threads waited 20.0 s; 60% of it has no known holder; "
                                                   "40% while backend_handler slept in flush_work");
}

TEST(blame_sums_to_wait_whatever_was_recorded) {
    for (int64_t blamed_ms = 0; blamed_ms < 60000; blamed_ms += 7777) {
        g_autoptr(Scene) scene = convoy(blamed_ms);
        scene_blame(scene, 1, "backend_handler;pthread_mutex_unlock", 0, "running", 333);
        assert_int_equal(samples_total(scene_view(scene, NULL), &metrics[METRIC_LOCK_BLAME]), 20000 * MS);
    }
}

TEST(a_stall_leads_to_its_busy_waker) {
    g_autoptr(Scene) scene = scene_create(10000, "exit");
    int writer = scene_thread(scene, "writer"), leader = scene_thread(scene, "leader");
    SCENE_WAIT(scene, writer, .stack = "write;await;pthread_cond_wait", .kind = "condition", .count = 2000, .ms = 4000,
               .waker = leader, .waker_stack = "lead;commit;pthread_cond_signal");
    json_object_set_new(scene_thread_json(scene, leader), "cpu_ns", json_integer(10000 * MS));
    assert_string_equal(
        finding_of(scene, "bottleneck"),
        "Thread leader limits the run: it ran for 100% of its life; waiting for it: writer 4.00 s; analyzer run "
        "--for latency -- COMMAND would name the function. Chain: writer waits in await for leader");
    assert_string_equal(finding_of(scene, "idle"), "");
}

TEST(a_program_that_only_waits_is_told_so) {
    g_autoptr(Scene) scene = scene_create(10000, "exit");
    SCENE_WAIT(scene, scene_thread(scene, "one"), .stack = "main;fetch;recv", .kind = "read", .count = 3, .ms = 9000);
    assert_string_equal(finding_of(scene, "idle"),
                        "fetch: threads were blocked 9.00 s in recv (3 waits); this is ranked as idle, since nothing "
                        "shows that work was waiting; if it was, analyzer --not-idle fetch follows its chain");
}

/* Each thread holds a lock and waits for the next one's. */
static struct scene *ring(int count, const char *stack) {
    struct scene *scene = scene_create(5000, "running");
    for (int i = 0; i < count; i++)
        scene_holding(scene, scene_thread(scene, "t"), scene_lock(scene, (char[]){(char)('a' + i), 0}));
    for (int i = 0; i < count; i++)
        scene_waiting(scene, i, stack, "mutex", (i + 1) % count);
    return scene;
}

TEST(a_cycle_is_a_deadlock) {
    g_autoptr(Scene) one = ring(1, "f;pthread_mutex_lock"), two = ring(2, "f;pthread_mutex_lock");
    assert_string_equal(finding_of(one, "deadlock"), "Found a deadlock: t/100 waits in f for a, held by itself");
    scene_waiting(two, scene_thread(two, "bystander"), "g;pthread_mutex_lock", "mutex", 0);
    assert_string_equal(finding_of(two, "deadlock"), "Found a deadlock: t/100 waits in f for b, held by t/101; "
                                                     "t/101 waits in f for a, held by t/100");
    g_autoptr(Scene) many = ring(20, "f;pthread_mutex_lock");
    assert_true(g_str_has_suffix(finding_of(many, "deadlock"), "; and so on through 20 threads"));
}

TEST(a_join_can_close_a_cycle) {
    g_autoptr(Scene) scene = ring(2, "f;pthread_mutex_lock");
    scene_waiting(scene, 0, "main;pthread_join", "join", 1);
    assert_string_equal(finding_of(scene, "deadlock"), "Found a deadlock: t/100 waits in main for the end of t/101; "
                                                       "t/101 waits in f for a, held by t/100");
}

TEST(a_chain_or_a_wait_that_times_out_is_no_deadlock) {
    g_autoptr(Scene) timed = ring(2, "f;pthread_mutex_timedlock"), chain = ring(3, "f;pthread_mutex_lock");
    scene_waiting(chain, 2, "f;usleep", "sleep", NONE);
    assert_string_equal(finding_of(timed, "deadlock"), "");
    assert_string_equal(finding_of(timed, "hang"), "");
    assert_string_equal(finding_of(chain, "deadlock"), "");
    assert_string_equal(finding_of(chain, "hang"), "");
}

TEST(a_lock_whose_holder_has_ended_is_a_hang) {
    g_autoptr(Scene) scene = ring(2, "f;pthread_mutex_lock");
    json_object_del(scene_thread_json(scene, 1), "waiting");
    json_object_set_new(scene_thread_json(scene, 1), "ended", json_true());
    assert_string_equal(finding_of(scene, "hang"), "t/100 waits in f for b, held by t/101, which has ended; analyzer "
                                                   "run --for hang -- COMMAND shows where it took the lock");
}

TEST(threads_that_all_wait_for_each_other_may_be_hung) {
    g_autoptr(Scene) scene = scene_create(5000, "running");
    scene_waiting(scene, scene_thread(scene, "main"), "main;pthread_join", "join", 1);
    scene_waiting(scene, scene_thread(scene, "worker"), "take;pthread_cond_wait", "condition", NONE);
    assert_string_equal(finding_of(scene, "hang"), "scene (pid 100) may be hung: each of its threads waits for "
                                                   "another; the last to stop was worker/101, for 5.00 s in take");
    scene_waiting(scene, scene_thread(scene, "listener"), "listen;accept", "accept", NONE);
    assert_string_equal(finding_of(scene, "hang"), "");
}

TEST(a_thread_s_parts_add_up_to_its_lifetime) {
    static const struct {
        int64_t recorded_runqueue_ms, runqueue_ms, unexplained_ms;
    } cases[] = {{1000, 1000, 3000}, {4500, 4000, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Scene) scene = scene_create(10000, "exit");
        SCENE_WAIT(scene, scene_thread(scene, "one"), .stack = "main;usleep", .kind = "sleep", .ms = 4000);
        json_object_update_new(scene_thread_json(scene, 0), json_pack("{sI sI}", "cpu_ns", 2000 * MS, "runqueue_ns",
                                                                      cases[i].recorded_runqueue_ms * MS));
        g_autoptr(GArray) threads = threads_summarise(scene_view(scene, NULL));
        const struct thread_summary *summary = &g_array_index(threads, struct thread_summary, 0);
        assert_int_equal(summary->runqueue_ns, cases[i].runqueue_ms * MS);
        assert_int_equal(summary->unexplained_ns, cases[i].unexplained_ms * MS);
        assert_int_equal(*finding_of(scene, "unexplained") != '\0', cases[i].unexplained_ms > 0);
    }
}

UNIT_MAIN(UNIT(a_lock_s_sentence_names_the_holder_and_its_deed), UNIT(what_has_no_known_holder_is_shown_as_such),
          UNIT(blame_sums_to_wait_whatever_was_recorded), UNIT(a_stall_leads_to_its_busy_waker),
          UNIT(a_program_that_only_waits_is_told_so), UNIT(a_cycle_is_a_deadlock), UNIT(a_join_can_close_a_cycle),
          UNIT(a_chain_or_a_wait_that_times_out_is_no_deadlock), UNIT(a_lock_whose_holder_has_ended_is_a_hang),
          UNIT(threads_that_all_wait_for_each_other_may_be_hung), UNIT(a_thread_s_parts_add_up_to_its_lifetime))

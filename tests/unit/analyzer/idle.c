/* The rule in docs/waits.md, a clause at a time. Each process runs for 10 s. */
#include "analyzer/causes/idle.h"

#include "analyzer/figures/samples.h"
#include "tests/unit/analyzer/scene.h"

#define DEEP "start;serve;handle;query;"

static int64_t idle_ms(struct scene *scene, const struct view_options *options) {
    struct view *view = scene_view(scene, options);
    int64_t parts[2] = {0};
    for (int idle = 0; idle < 2; idle++) {
        g_autoptr(GArray) samples = samples_of_idleness(view, idle);
        SAMPLES_EACH (samples, sample)
            parts[idle] += sample->value;
    }
    assert_int_equal(parts[0] + parts[1], samples_total(view, &metrics[METRIC_BLOCKED]));
    return parts[1] / MS;
}

TEST(one_wait_is_judged_by_its_kind_its_length_and_its_depth) {
    static const struct {
        const char *stack, *kind;
        int64_t ms, idle_ms;
    } cases[] = {
        {DEEP "pthread_join", "join", 100, 100},
        {DEEP "waitpid", "child", 100, 100},
        {DEEP "accept", "accept", 100, 100},
        {DEEP "sigwait", "signal", 100, 100},
        {DEEP "epoll_wait", "poll", 100, 100},
        {DEEP "poll", "poll", 100, 100},
        {DEEP "pthread_cond_wait", "condition", 100, 100},
        {DEEP "usleep", "sleep", 100, 0},
        {"start;loop;take;usleep", "sleep", 100, 100},
        {"start;loop;take;std::condition_variable::wait;pthread_cond_wait", "condition", 100, 100},
        {"main;read", "read", 100, 0},
        {"main;read", "read", 9000, 9000},
        {"main;write", "write", 9000, 0},
        {"main;fsync", "file", 9000, 0},
        {"main;pthread_barrier_wait", "barrier", 9000, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Scene) scene = scene_create(10000, "exit");
        SCENE_WAIT(scene, scene_thread(scene, "one"), .stack = cases[i].stack, .kind = cases[i].kind, .count = 1,
                   .ms = cases[i].ms);
        if (idle_ms(scene, NULL) != cases[i].idle_ms)
            fail_msg("%s for %d ms", cases[i].stack, (int)cases[i].ms);
    }
}

TEST(a_wait_far_below_the_thread_s_loop_is_in_the_midst_of_work) {
    g_autoptr(Scene) scene = scene_create(10000, "exit");
    int one = scene_thread(scene, "one"), two = scene_thread(scene, "two");
    SCENE_WAIT(scene, one, .stack = "start;epoll_wait", .kind = "poll", .count = 100, .ms = 6000);
    SCENE_WAIT(scene, one, .stack = DEEP "pthread_cond_wait", .kind = "condition", .count = 10, .ms = 3000,
               .waker = two, .waker_stack = "start;give;pthread_cond_signal");
    json_object_set_new(scene_thread_json(scene, two), "cpu_ns", json_integer(10000 * MS));
    assert_int_equal(idle_ms(scene, NULL), 6000);
}

TEST(time_with_a_wanted_lock_held_is_never_idle) {
    g_autoptr(Scene) scene = scene_create(10000, "exit");
    SCENE_WAIT(scene, scene_thread(scene, "one"), .stack = "main;usleep", .kind = "sleep", .ms = 9000,
               .holding_ms = 2000);
    assert_int_equal(idle_ms(scene, NULL), 9000);
    int lock = scene_lock(scene, "table");
    SCENE_WAIT(scene, scene_thread(scene, "two"), .stack = "work;pthread_mutex_lock", .kind = "mutex", .ms = 10,
               .lock = lock);
    scene_blame(scene, 0, "main;usleep", lock, "sleep", 10);
    assert_int_equal(idle_ms(scene, NULL), 7000);
}

static struct scene *follow(int64_t wake_ups) {
    struct scene *scene = scene_create(10000, "exit");
    int follower = scene_thread(scene, "follower"), leader = scene_thread(scene, "leader");
    SCENE_WAIT(scene, follower, .stack = "start;take;pthread_cond_wait", .kind = "condition", .count = wake_ups,
               .ms = 8000, .waker = leader, .waker_stack = "start;give;pthread_cond_signal");
    return scene;
}

TEST(following_the_pace_of_a_busy_thread_is_a_stall) {
    g_autoptr(Scene) often = follow(1000), seldom = follow(4);
    json_object_set_new(scene_thread_json(often, 1), "cpu_ns", json_integer(10000 * MS));
    json_object_set_new(scene_thread_json(seldom, 1), "cpu_ns", json_integer(10000 * MS));
    assert_int_equal(idle_ms(often, NULL), 0);
    assert_int_equal(idle_ms(seldom, NULL), 8000);
}

TEST(workers_fed_by_an_idle_thread_are_idle) {
    g_autoptr(Scene) scene = follow(1000);
    SCENE_WAIT(scene, 1, .stack = "start;epoll_wait", .kind = "poll", .count = 1000, .ms = 9000);
    assert_int_equal(idle_ms(scene, NULL), 17000);
}

TEST(threads_that_take_turns_at_one_site_hold_each_other_up) {
    g_autoptr(Scene) scene = follow(1000);
    SCENE_WAIT(scene, 1, .stack = "start;take;pthread_cond_wait", .kind = "condition", .count = 1000, .ms = 8000,
               .waker = 0, .waker_stack = "start;give;pthread_cond_signal");
    assert_int_equal(idle_ms(scene, NULL), 0);
}

TEST(the_user_has_the_last_word) {
    g_autoptr(GRegex) take = g_regex_new("^take$", 0, 0, NULL);
    g_autoptr(Scene) stalled = follow(1000), idle = follow(1);
    assert_int_equal(idle_ms(stalled, &(struct view_options){.idle = take}), 8000);
    assert_int_equal(idle_ms(stalled, &(struct view_options){.idle = take, .no_idle = TRUE}), 8000);
    assert_int_equal(idle_ms(idle, &(struct view_options){.not_idle = take}), 0);
    assert_int_equal(idle_ms(idle, &(struct view_options){.idle = take, .not_idle = take}), 0);
    assert_int_equal(idle_ms(idle, &(struct view_options){.no_idle = TRUE}), 0);
}

UNIT_MAIN(UNIT(one_wait_is_judged_by_its_kind_its_length_and_its_depth),
          UNIT(a_wait_far_below_the_thread_s_loop_is_in_the_midst_of_work),
          UNIT(time_with_a_wanted_lock_held_is_never_idle), UNIT(following_the_pace_of_a_busy_thread_is_a_stall),
          UNIT(workers_fed_by_an_idle_thread_are_idle), UNIT(threads_that_take_turns_at_one_site_hold_each_other_up),
          UNIT(the_user_has_the_last_word))

/* Sites, wrappers and folded stacks. */
#include "analyzer/figures/sites.h"
#include "analyzer/render/formats.h"
#include "tests/unit/analyzer/scene.h"

static bool is_wrapper(const char *name) {
    g_autoptr(Scene) scene = scene_create(1, "exit");
    g_autofree char *stack = g_strconcat("main;", name, ";malloc", NULL);
    scene_allocate(scene, scene_thread(scene, "one"), stack, 1);
    g_autoptr(GPtrArray) sites = sites_of_metric(scene_view(scene, NULL), &metrics[METRIC_ALLOC_BYTES]);
    return strcmp(((const struct site *)sites->pdata[0])->place, "main") == 0;
}

TEST(a_site_is_the_first_function_that_is_no_wrapper) {
    static const char *const wrappers[] = {"xmalloc",
                                           "zmalloc",
                                           "xstrdup",
                                           "g_malloc0",
                                           "PyObject_Malloc",
                                           "operator new",
                                           "std::vector<int>::reserve",
                                           "alloc::raw_vec::finish_grow",
                                           "db::Mutex::Lock",
                                           "db::MutexLock::MutexLock"};
    static const char *const culprits[] = {"do_malloc", "test_realloc", "allocate_table", "mystd::grow",
                                           "db::Block::Read"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrappers); i++)
        if (!is_wrapper(wrappers[i]))
            fail_msg("%s is not passed over", wrappers[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(culprits); i++)
        if (is_wrapper(culprits[i]))
            fail_msg("%s is passed over", culprits[i]);
}

static void assert_folded(struct scene *scene, struct view_options options, const char *expected) {
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    options.metric = &metrics[METRIC_ALLOC_BYTES];
    assert_true(render_folded(scene_view(scene, &options), out, NULL));
    fclose(out);
    assert_string_equal(text, expected);
}

TEST(names_cannot_break_a_folded_line) {
    g_autoptr(Scene) scene = scene_create(1, "exit");
    scene_allocate(scene, scene_thread(scene, "a;b\n"), "top 1;malloc", 5);
    assert_folded(scene, (struct view_options){0}, "a:b\\n;top 1;malloc 5\n");
    assert_folded(scene, (struct view_options){.reverse = TRUE}, "a:b\\n;malloc;top_1 5\n");
}

static int compare_lines(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The names are prefixes of each other, and go on with characters on both sides of ';' and of the space. */
static char *random_stack(GRand *random) {
    static const char *const names[] = {"f", "f::g", "f<T>", "f!", "f (x)", "g"};
    GString *stack = g_string_new(NULL);
    for (int depth = g_rand_int_range(random, 1, 5); depth > 0; depth--)
        g_string_append_printf(stack, "%s%s", names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))],
                               depth > 1 ? ";" : "");
    return g_string_free(stack, FALSE);
}

TEST(folded_stacks_are_merged_and_sorted_by_bytes) {
    GRand *random = g_rand_new_with_seed(2);
    g_autoptr(Scene) scene = scene_create(1, "exit");
    g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    scene_thread(scene, "t");
    scene_thread(scene, "t");
    for (int i = 1; i < 3000; i++) {
        char *stack = random_stack(random);
        scene_allocate(scene, i % 2, stack, i);
        g_hash_table_insert(sums, stack, GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(sums, stack)) + i));
    }
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, sums);
    for (void *stack, *sum; g_hash_table_iter_next(&each, &stack, &sum);)
        g_ptr_array_add(lines, g_strdup_printf("t;%s %d\n", (char *)stack, GPOINTER_TO_INT(sum)));
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, NULL);
    g_autofree char *expected = g_strjoinv("", (char **)lines->pdata);
    assert_folded(scene, (struct view_options){0}, expected);
    g_rand_free(random);
}

UNIT_MAIN(UNIT(a_site_is_the_first_function_that_is_no_wrapper), UNIT(names_cannot_break_a_folded_line),
          UNIT(folded_stacks_are_merged_and_sorted_by_bytes))

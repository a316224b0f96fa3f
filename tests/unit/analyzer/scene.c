#include "tests/unit/analyzer/scene.h"

#include "analyzer/input/input.h"
#include "analyzer/input/reader.h"

enum { FIRST_TID = 100, FIRST_ADDRESS = 4096 };

static const char empty_process[] =
    "{'id': '1', 'pid': 100, 'program': 'scene', 'settings': {'events': ['heap', 'mmap', 'locks', 'blocking']},"
    " 'frames': [], 'stacks': [], 'threads': [], 'locks': [],"
    " 'names': {'strings': [], 'frames': {'columns': ['frame', 'function'], 'rows': []}},"
    " 'heap': {'columns': ['thread', 'stack', 'alloc_count', 'alloc_bytes'], 'rows': []},"
    " 'blame': {'columns': ['thread', 'stack', 'lock', 'state', 'blame_ns'], 'rows': []},"
    " 'waits': {'columns': ['thread', 'stack', 'kind', 'lock', 'waker_thread', 'waker_stack', 'count', 'wait_ns',"
    "                       'blocked_ns', 'holding_ns'], 'rows': []}}";

struct scene *scene_create(int64_t duration_ms, const char *ending) {
    g_autofree char *text = g_strdelimit(g_strdup(empty_process), "'", '"');
    struct scene *scene = g_new0(struct scene, 1);
    scene->process = json_loads(text, 0, NULL);
    json_object_update_new(scene->process,
                           json_pack("{sI s{ss}}", "duration_ns", duration_ms * MS, "ending", "kind", ending));
    return scene;
}

void scene_destroy(struct scene *scene) {
    view_destroy(scene->view);
    profile_destroy(scene->profile);
    json_decref(scene->process);
    json_decref(scene->stacks);
    g_free(scene);
}

static int append(json_t *object, const char *key, json_t *item) {
    json_t *list = json_object_get(object, key);
    assert_int_equal(json_array_append_new(list, item), 0);
    return (int)json_array_size(list) - 1;
}

static void add_row(struct scene *scene, const char *table, json_t *row) {
    append(json_object_get(scene->process, table), "rows", row);
}

static int add_named_frame(struct scene *scene, const char *name) {
    json_t *names = json_object_get(scene->process, "names");
    int frame = append(scene->process, "frames", json_pack("[iii]", NONE, 0, 0));
    append(json_object_get(names, "frames"), "rows",
           json_pack("[ii]", frame, append(names, "strings", json_string(name))));
    return frame;
}

/* As in a real profile, a stack is there once. */
static int add_stack(struct scene *scene, const char *text) {
    json_t *known = json_object_get(scene->stacks, text ?: "");
    if (known)
        return (int)json_integer_value(known);
    int stack = NONE;
    g_auto(GStrv) names = g_strsplit(text ?: "", ";", 0);
    for (char **name = names; *name; name++) {
        int frame = name[1] ? add_named_frame(scene, *name) : append(scene->process, "frames", json_string(*name));
        stack = append(scene->process, "stacks", json_pack("[ii]", stack, frame));
    }
    scene->stacks = scene->stacks ?: json_object();
    json_object_set_new(scene->stacks, text ?: "", json_integer(stack));
    return stack;
}

json_t *scene_thread_json(struct scene *scene, int thread) {
    return json_array_get(json_object_get(scene->process, "threads"), (size_t)thread);
}

int scene_thread(struct scene *scene, const char *name) {
    int thread = append(
        scene->process, "threads",
        json_pack("{ss sO s[]}", "name", name, "lifetime_ns", json_object_get(scene->process, "duration_ns"), "holds"));
    json_object_set_new(scene_thread_json(scene, thread), "tid", json_integer(FIRST_TID + thread));
    return thread;
}

int scene_lock(struct scene *scene, const char *name) {
    return append(scene->process, "locks",
                  json_pack("{ss ss si}", "kind", "mutex", "origin", "global", "frame", add_named_frame(scene, name)));
}

void scene_add_wait(struct scene *scene, struct scene_wait wait) {
    bool has_lock = strcmp(wait.kind, "mutex") == 0;
    add_row(scene, "waits",
            json_pack("[iisiiiIIII]", wait.thread, add_stack(scene, wait.stack), wait.kind, has_lock ? wait.lock : NONE,
                      wait.waker_stack ? wait.waker : NONE, add_stack(scene, wait.waker_stack), wait.count,
                      wait.ms * MS, wait.ms * MS, wait.holding_ms * MS));
}

void scene_blame(struct scene *scene, int thread, const char *stack, int lock, const char *state, int64_t ms) {
    add_row(scene, "blame", json_pack("[iiisI]", thread, add_stack(scene, stack), lock, state, ms * MS));
}

void scene_allocate(struct scene *scene, int thread, const char *stack, int64_t bytes) {
    add_row(scene, "heap", json_pack("[iiiI]", thread, add_stack(scene, stack), 1, bytes));
}

void scene_waiting(struct scene *scene, int thread, const char *stack, const char *kind, int target) {
    json_t *waiting = json_pack("{si ss}", "stack", add_stack(scene, stack), "kind", kind);
    if (strcmp(kind, "join") == 0)
        json_object_set_new(waiting, "owner_tid", json_integer(FIRST_TID + target));
    else if (target != NONE)
        json_object_update_new(waiting, json_pack("{si si}", "lock", target, "address", FIRST_ADDRESS + target));
    json_object_set_new(scene_thread_json(scene, thread), "waiting", waiting);
}

void scene_holding(struct scene *scene, int thread, int lock) {
    append(scene_thread_json(scene, thread), "holds",
           json_pack("{si si}", "lock", lock, "address", FIRST_ADDRESS + lock));
}

struct view *scene_view(struct scene *scene, const struct view_options *options) {
    view_destroy(scene->view);
    profile_destroy(scene->profile);
    scene->profile = input_create(&(struct input_options){0});
    g_autoptr(json_t) document =
        json_pack("{ss si s[O]}", "format", "libprof", "version", 1, "processes", scene->process);
    g_autoptr(GError) error = NULL;
    if (!reader_add_document(scene->profile, document, "scene", NULL, &error))
        fail_msg("%s", error->message);
    scene->view = view_create(scene->profile, options ?: &(struct view_options){0});
    return scene->view;
}

/* Builds a profile of one process from a few calls, and reads it as the analyzer would.
 * A stack is written "main;work;usleep": the last name is the wrapped call. Times are milliseconds. */
#pragma once

#include "analyzer/view/view.h"

#include "tests/unit/unit.h"

#define MS INT64_C(1000000)

struct scene {
    json_t *process, *stacks;
    struct profile *profile;
    struct view *view;
};

struct scene *scene_create(int64_t duration_ms, const char *ending);
void scene_destroy(struct scene *scene);
typedef struct scene Scene;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scene, scene_destroy)

/* These return an index. A thread's id is 100 more than that, and it lives as long as the process. */
int scene_thread(struct scene *scene, const char *name);
int scene_lock(struct scene *scene, const char *name);

json_t *scene_thread_json(struct scene *scene, int thread);

struct scene_wait {
    int thread;
    const char *stack, *kind;
    int64_t count, ms, holding_ms;
    int lock;                /* for a lock's kind */
    int waker;               /* with a waker_stack */
    const char *waker_stack; /* or NULL */
};

void scene_add_wait(struct scene *scene, struct scene_wait wait);
#define SCENE_WAIT(scene, ...) scene_add_wait(scene, (struct scene_wait){.thread = __VA_ARGS__})

void scene_blame(struct scene *scene, int thread, const char *stack, int lock, const char *state, int64_t ms);
void scene_allocate(struct scene *scene, int thread, const char *stack, int64_t bytes);

/* What a thread is doing at the end. `target` is a lock, or for a join a thread. */
void scene_waiting(struct scene *scene, int thread, const char *stack, const char *kind, int target);
void scene_holding(struct scene *scene, int thread, int lock);

/* Valid until the next call. `options` may be NULL. */
struct view *scene_view(struct scene *scene, const struct view_options *options);

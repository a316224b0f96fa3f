/* A profile seen through the user's options: what every renderer consumes.
 * Frames are named only when something here needs them, so ask for no more than the output shows. */
#pragma once

#include "analyzer/names/name_list.h"
#include "analyzer/profile/metric.h"

/* All zero is the default. The view borrows what these point to. */
struct view_options {
    const struct metric *metric; /* NULL when the user chose none */
    char **threads;              /* names or ids; NULL-terminated, or NULL for all */
    GRegex *focus, *ignore, *wrapper, *not_wrapper, *idle, *not_idle;
    const GArray *suppressions;  /* or NULL */
    struct name_list *name_list; /* NULL for the built-in one */
    GHashTable *kept_sites;      /* by names_lasting: wrappers of that list that are sites all the same; or NULL */
    gboolean per_thread, lines, full_names, reverse, no_idle;
    gboolean native;     /* shows the interpreter's frames, and not Python's; prefers no JIT's frame as a site */
    gboolean source;     /* a page may hold lines of the source files */
    bool fixed_wrappers; /* none are inferred by behaviour, so that two runs have the same sites */
    bool about_memory;   /* so warnings about time are left out */
    int top;             /* 0 when the user chose none */
    enum distribution histogram;
    const char *inputs; /* the profile arguments, quoted for a shell, for suggesting commands; or NULL */
};

/* One row's amount of one metric. */
struct sample {
    const struct thread *thread; /* never NULL; it knows its process */
    const struct row *row;
    int32_t stack;
    int64_t value; /* above zero; nanoseconds for times */
};

/* A named stack: a node of the tree of all the view's stacks. Equal stacks of any process are one call. */
struct call {
    const struct call *caller; /* NULL at the outer end */
    const struct location *location;
    uint32_t id;    /* dense, from 0, and above its caller's */
    uint32_t depth; /* 1 at the outer end */
};

struct view {
    const struct profile *profile;
    struct view_options options;
    const struct metric *metric; /* the chosen one, else `blocked` */
    struct view_cache *cache;
};

/* Borrows the profile. */
struct view *view_create(const struct profile *profile, const struct view_options *options);

/* For a cut of the model's profile, or for some of its processes. It must not outlive the model. */
struct view *view_create_like(const struct profile *profile, struct view *model);
void view_destroy(struct view *view);
typedef struct view View;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_destroy)

/* The view of the whole run, which may be this one. What a function or a lock is gets decided there, so that every part
 * of a run agrees on it. */
struct view *view_whole(struct view *view);

/* Works out something new from a view, and changes nothing. */
struct analysis {
    void *(*create)(struct view *view);
    GDestroyNotify destroy;
};

/* Made when it is first asked for. It belongs to the view. */
void *view_result(struct view *view, const struct analysis *analysis);

#define SAMPLES_EACH(array, each)                                                                                      \
    for (const struct sample *(each) = (const struct sample *)(void *)(array)->data,                                   \
                             *each##_end = (each) ? (each) + (array)->len : (each);                                    \
         (each) != each##_end; (each)++)

static inline bool view_options_filter(const struct view_options *options) {
    return options->threads || options->focus || options->ignore;
}

static inline bool view_is_filtered(const struct view *view) {
    return view_options_filter(&view->options);
}

/* False if the filters ask for threads or stacks that the metric does not have, or a cut has lost it. */
bool view_can_show(const struct view *view, const struct metric *metric);
bool view_can_show_of(const struct view *view, const struct process *process, const struct metric *metric);

static inline struct name_list *view_name_list(const struct view *view) {
    return view->options.name_list ?: name_list_built_in();
}

/* --thread takes a thread's role, its own name or its id. */
bool view_keeps_thread(struct view *view, const struct thread *thread);
bool view_keeps_stack(struct view *view, const struct process *process, int32_t stack);

/* The innermost call of a stack, with inlined functions spelt out and those of --wrapper left out. Never NULL. */
const struct call *view_call(struct view *view, const struct process *process, int32_t stack);

/* The same call as one of a view whose profile has the same `names`. */
const struct call *view_adopt_call(struct view *view, const struct call *call);

static inline const struct call *view_sample_call(struct view *view, const struct sample *sample) {
    return view_call(view, sample->thread->process, sample->stack);
}

/* The innermost location that is no wrapped call and no wrapper. Never NULL. */
const struct location *view_site(struct view *view, const struct process *process, int32_t stack);

/* Where a site in Python or generated code was chosen over installed code that it called: the first of that, and the
 * innermost. Else NULLs. */
struct callees {
    const struct location *first, *last;
};

struct callees view_callees(struct view *view, const struct process *process, int32_t stack);

/* The site, or if that has no name, a near caller that has. */
const struct location *view_named_site(struct view *view, const struct process *process, int32_t stack);

bool view_is_closure(const struct function *function);

/* Interned text, so equal labels are one pointer. */
const char *view_function_label(const struct view *view, const struct function *function); /* --full-names */
const char *view_brief_name(const struct view *view, const struct function *function);     /* "Table<...>::grow" */
const char *view_label(struct view *view, const struct location *location);                /* and --lines */
const char *view_place(struct view *view, const struct location *location); /* "flush_work (blocky.c:31)" */

/* What people are shown of a thread: its name, or if it was given none, the function that it started in. */
const char *view_thread_role(struct view *view, const struct thread *thread);
const char *view_role_label(struct view *view, const struct thread *thread); /* "role/tid" under --per-thread */

/* The same with the kernel's name, for what is matched between runs: a role may depend on the stacks that one has. */
const char *view_thread_label(struct view *view, const struct thread *thread);

/* "q_lock", or "mutex allocated in queue_new (queue.c:12)". `lock` may be NONE. */
const char *view_lock_name(struct view *view, const struct process *process, int32_t lock);

/* The patterns that a function matches; a stack has the matches of all its functions. */
enum view_match {
    MATCH_FOCUS = 1,
    MATCH_IGNORE = 2,
    MATCH_IDLE = 4,
    MATCH_NOT_IDLE = 8,
    MATCH_USER_WRAPPER = 16,
    MATCH_NOT_WRAPPER = 32,
};

unsigned view_stack_matches(struct view *view, const struct process *process, int32_t stack);

/* Whether a location is passed over in the search for a site. */
bool view_is_wrapper(struct view *view, const struct location *location);

/* Whether all of a module is. */
bool view_is_runtime(const struct view *view, const struct module *module);

/* The functions that are wrappers by their behaviour alone, in no order. Belongs to the view. */
const GPtrArray *view_inferred_wrappers(struct view *view);

/* A new array of their names, sorted. */
GPtrArray *view_inferred_names(struct view *view);

/* Fills `path` with a stack's site and then its callers, passing over wrappers. Returns how many: at least 1. */
size_t view_site_path(struct view *view, const struct process *process, int32_t stack, const struct location **path,
                      size_t capacity);

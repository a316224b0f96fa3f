#include "analyzer/findings/finding.h"

#include "analyzer/findings/rules.h"

#define KIND_NAME(id, name, member) [FINDING_##id] = (name),

const char *finding_kind_name(enum finding_kind kind) {
    static const char *const names[] = {FINDING_KINDS(KIND_NAME)};
    return names[kind];
}

void finding_add_process(struct finding *finding, const struct process *process) {
    finding->is_about_several |= finding->process && finding->process != process;
    finding->process = finding->is_about_several ? NULL : process;
}

void finding_add_processes(struct finding *finding, const GArray *samples) {
    SAMPLES_EACH (samples, sample)
        finding_add_process(finding, sample->thread->process);
}

void finding_blame(struct finding *finding, struct view *view, const struct thread *thread, int32_t stack) {
    const struct function *function = view_site(view, thread->process, stack)->function;
    finding->function = function->kind == FUNCTION_MARKER ? NULL : view_function_label(view, function);
    finding->thread = thread == &thread->process->nobody ? NULL : view_role_label(view, thread);
}

void finding_blame_site(struct finding *finding, struct view *view, const struct site *site) {
    finding_blame(finding, view, site_heaviest(site)->thread, site_heaviest(site)->stack);
}

static const struct location *main_caller(struct view *view, const struct site *site) {
    g_autoptr(CallTree) callers = site_callers(view, site, 1);
    const struct call_node *caller = callers->root.first_child;
    return caller && caller->location->function->kind == FUNCTION_NAMED &&
                   caller->total > PERCENT_OF(site->value, UNNAMED_SITE_CALLER_PERCENT)
               ? caller->location
               : NULL;
}

struct site_share finding_blame_top_site(struct finding *finding, struct view *view) {
    g_autoptr(GPtrArray) sites = sites_of_metric(view, finding->metric);
    const struct site *top = sites->pdata[0];
    POINTERS_EACH (const struct site, sites, site)
        finding_add_processes(finding, site->samples);
    finding_blame_site(finding, view, top);
    const struct location *caller = top->location->function->kind == FUNCTION_UNNAMED ? main_caller(view, top) : NULL;
    return (struct site_share){top->location, caller, top->value, sites_total(sites)};
}

#include "analyzer/serve/request.h"

#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/cut/cut.h"
#include "analyzer/input/partners.h"
#include "analyzer/render/exports/pprof.h"
#include "analyzer/render/formats.h"
#include "common/schema.h"

#define PPROF "/debug/pprof/"
#define TEXT "text/plain; charset=utf-8"
#define BINARY "application/octet-stream"

static bool has_event(const struct snapshot *snapshot, const char *event) {
    for (unsigned bit = 0; event && schema_event_name(bit); bit++)
        if (g_str_equal(schema_event_name(bit), event))
            return snapshot->view.header->settings.events >> bit & 1;
    return true;
}

/* Fails if none records the endpoint's event, since an empty profile would say that there was none of it. */
GPtrArray *request_capture(struct fleet *fleet, const struct request *request, GError **error) {
    g_autoptr(GPtrArray) members = fleet_list(fleet, request->pid, error);
    if (!members)
        return NULL;
    const char *event = request->endpoint->needs;
    g_autoptr(GPtrArray) captured = fleet_capture(fleet, members);
    POINTERS_EACH (const struct snapshot, captured, snapshot)
        if (has_event(snapshot, event))
            return g_steal_pointer(&captured);
    if (captured->len)
        error_set(error, "the %s event is not recorded; start the program with LIBPROF_EVENTS=+%s", event, event);
    else
        g_set_error(error, G_FILE_ERROR, FLEET_NOT_FOUND, "no such process runs under libprof now");
    return NULL;
}

/* Returns the processes that those of now replace. */
static GPtrArray *read_now(struct fleet *fleet, const struct request *request, GError **error) {
    g_autoptr(GPtrArray) now = request_capture(fleet, request, error);
    if (!now)
        return NULL;
    const GPtrArray *before = request->earlier ?: &(GPtrArray){0};
    g_ptr_array_unref(fleet_read(fleet, before));
    g_autoptr(GPtrArray) earlier = fleet_read(fleet, now);
    /* Without its first reading, a process's whole life would pass for the delta. */
    if (fleet->profile->processes->len && earlier->len == before->len)
        return g_steal_pointer(&earlier);
    error_set(error, "a ledger is damaged");
    return NULL;
}

/* A process that has ended meanwhile is left out. */
static bool write_pprof(struct fleet *fleet, const struct request *request, FILE *out, GError **error) {
    g_autoptr(GPtrArray) earlier = read_now(fleet, request, error);
    if (!earlier)
        return false;
    for (unsigned i = earlier->len; i-- > 0;)
        if (!profile_find_process(fleet->profile, earlier->pdata[i]))
            g_ptr_array_remove_index(earlier, i);
    g_autoptr(Profile) before = cut_to_processes(fleet->profile, earlier->pdata, earlier->len);
    g_autoptr(View) view = fleet_view(fleet, fleet->profile);
    g_autoptr(View) earlier_view = earlier->len ? fleet_view(fleet, before) : NULL;
    pprof_write_as_go(view, earlier_view, request->endpoint->path + strlen(PPROF), out);
    return true;
}

static bool write_page(struct fleet *fleet, const struct request *request, FILE *out, GError **error) {
    g_autoptr(GPtrArray) earlier = read_now(fleet, request, error);
    if (!earlier)
        return false;
    if (fleet->profile->processes->len == 1)
        partners_read(fleet->profile);
    g_autoptr(View) view = view_create(fleet->profile, fleet->options.view);
    return render_html(view, out, error);
}

/* Each process is a target of its own, at the address by which the scraper came. */
static bool write_targets(struct fleet *fleet, const struct request *request, FILE *out, GError **error) {
    g_autoptr(GPtrArray) members = fleet_list(fleet, 0, error);
    g_autoptr(json_t) list = json_array();
    g_autofree char *host = words_printable(request->host);
    POINTERS_EACH (const struct member, members, member) {
        g_autofree char *pid = g_strdup_printf("%d", member->pid);
        json_array_append_new(list, json_pack("{s[s] s{ss ss ss ss}}", "targets", host, "labels", "__param_pid", pid,
                                              "pid", pid, "program", member->program, "service_name", member->program));
    }
    json_dumpf(list, out, JSON_INDENT(1));
    return true;
}

static bool write_index(struct fleet *fleet G_GNUC_UNUSED, const struct request *request G_GNUC_UNUSED, FILE *out,
                        GError **error G_GNUC_UNUSED) {
    for (const struct endpoint *endpoint = endpoints; endpoint->path; endpoint++)
        fprintf(out, "%s\n", endpoint->path);
    return true;
}

const struct endpoint endpoints[] = {
    {"/", "text/html; charset=utf-8", write_page, 4, -1, NULL},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", metrics_write, 128, -1, NULL},
    {"/targets", "application/json", write_targets, 16, -1, NULL},
    {PPROF, TEXT, write_index, 4, -1, NULL},
    {PPROF "heap", BINARY, write_pprof, 64, 0, "heap"},
    {PPROF "allocs", BINARY, write_pprof, 64, 0, "heap"},
    {PPROF "mutex", BINARY, write_pprof, 64, 0, "locks"},
    {PPROF "block", BINARY, write_pprof, 64, 0, "blocking"},
    {PPROF "goroutine", BINARY, write_pprof, 32, 0, NULL},
    {PPROF "profile", BINARY, write_pprof, 256, 30, "cpu"},
    {0},
};

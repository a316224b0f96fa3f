#include "analyzer/redirect/server.h"

#include "analyzer/base/rights.h"
#include "analyzer/symbols/elf_file.h"
#include "common/sys.h"
#include "include/ledger.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
enum { LIBRARY_REDIRECTS = true };
#else
enum { LIBRARY_REDIRECTS = false };
#endif

struct plan_server {
    struct planner planner;
    int file_fd, request_fds[2];
    char *variable;
    GHashTable *answered; /* keys, as GBytes */
};

struct plan_server *plan_server_create(const char *run_id, const struct symbols_options *options, GArray *pools) {
    int fds[2];
    if (!LIBRARY_REDIRECTS || pipe2(fds, O_CLOEXEC | O_NONBLOCK) != 0)
        return NULL;
    struct plan_server *server = g_new(struct plan_server, 1);
    *server = (struct plan_server){.file_fd = memfd_create("plans", MFD_CLOEXEC), .request_fds = {fds[0], fds[1]}};
    planner_init(&server->planner, options, pools, false);
    server->answered = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    server->variable = g_strdup_printf("%s /proc/%d/fd/%d", run_id, getpid(), server->file_fd);
    struct plan_file head = {.layout = ledger_layout};
    g_strlcpy(head.run, run_id, sizeof(head.run));
    g_snprintf(head.request_path, sizeof(head.request_path), "/proc/%d/fd/%d", getpid(), fds[1]);
    fcntl(fds[0], F_SETOWN, getpid());
    fcntl(fds[0], F_SETFL, O_NONBLOCK | O_ASYNC);
    if (write(server->file_fd, &head, sizeof(head)) != sizeof(head))
        g_clear_pointer(&server, plan_server_destroy);
    return server;
}

void plan_server_destroy(struct plan_server *server) {
    planner_warn(&server->planner);
    planner_deinit(&server->planner);
    close(server->file_fd);
    close(server->request_fds[0]);
    close(server->request_fds[1]);
    g_hash_table_unref(server->answered);
    g_free(server->variable);
    g_free(server);
}

const char *plan_server_variable(const struct plan_server *server) {
    return server->variable;
}

/* The process may see another file at that path, as in a chroot. */
static bool answer(struct plan_server *server, const struct plan_request *request) {
    struct stat status = {0};
    int error = 0;
    Elf *elf = elf_file_open(request->path, &status, &error);
    bool is_same = status.st_ino == request->key.inode && (uint64_t)status.st_size == request->key.size;
    if (is_same) /* only a process with our rights can open the pipe */
        rights_note_loaded(&status);
    g_autofree struct plan *plan = planner_plan(
        &server->planner, &(struct planned_module){is_same ? elf : NULL, request->path, request->is_program, NULL});
    elf_end(elf);
    plan->key = request->key;
    return write(server->file_fd, plan, plan_bytes(plan)) == (ssize_t)plan_bytes(plan);
}

/* With no file, those who wait go on without. */
void plan_server_give_up(struct plan_server *server) {
    dup3(server->request_fds[0], server->file_fd, O_CLOEXEC);
}

void plan_server_answer(struct plan_server *server) {
    for (struct plan_request request; read(server->request_fds[0], &request, sizeof(request)) == sizeof(request);) {
        request.path[sizeof(request.path) - 1] = '\0';
        if (g_hash_table_add(server->answered, g_bytes_new(&request.key, sizeof(request.key))) &&
            !answer(server, &request))
            plan_server_give_up(server);
    }
}

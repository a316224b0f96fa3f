/* For the processors that the rest of this folder is not written for. */
#include "analyzer/attach/attach.h"
#include "analyzer/base/error.h"

char *attach_record(const struct attach_options *options, GError **error) {
    error_set(error, "pid %d: attach works on x86-64 only; start the program with `analyzer run`", options->pid);
    return NULL;
}

bool attach_scan(int pid, GError **error) {
    return error_set(error, "pid %d: --scan works on x86-64 only; record the retention event, and let it exit", pid);
}

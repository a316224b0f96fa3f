#include "analyzer/attach/descriptor.h"

#include "analyzer/base/proc.h"
#include "common/sys.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <termios.h>
#include <unistd.h>

#ifndef SYS_pidfd_getfd
#define SYS_pidfd_open 434
#define SYS_pidfd_getfd 438
#endif

enum { MEMORY_DEVICES = 1, KERNEL_LOG = 11 };

static char *network_group(int pid) {
    g_autofree char *groups = proc_read(pid, pid, "cgroup", NULL);
    const char *line = groups ? strstr(groups, "net_") : NULL;
    return line ? g_strndup(line, strcspn(line, "\n")) : NULL;
}

/* Under cgroup v1, a socket moves to the traffic class of whoever takes a copy of it. */
static int take_copy(const struct target *target, int fd) {
    g_autofree char *ours = network_group(getpid());
    g_autofree char *its = ours ? network_group(target->pid) : NULL;
    int process = g_strcmp0(ours, its) ? -1 : (int)syscall(SYS_pidfd_open, target->pid, 0);
    int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    close(process);
    return copy;
}

static void read_options(struct descriptor *descriptor, int copy, bool is_reading) {
    struct timeval timeout = {0};
    struct termios terminal;
    int least_bytes = 0, type = 0;
    if (descriptor->kind == DESCRIPTOR_SOCKET) {
        getsockopt(copy, SOL_SOCKET, is_reading ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout, &(socklen_t){sizeof(timeout)});
        getsockopt(copy, SOL_SOCKET, SO_RCVLOWAT, &least_bytes, &(socklen_t){sizeof(least_bytes)});
        getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
    } else if (tcgetattr(copy, &terminal) == 0 && !(terminal.c_lflag & ICANON)) {
        least_bytes = terminal.c_cc[VMIN] ?: terminal.c_cc[VTIME] ? INT_MAX : 0;
    }
    descriptor->timeout_ns = (uint64_t)MIN(timeout.tv_sec, INT32_MAX) * SECOND_NS + (uint64_t)timeout.tv_usec * 1000;
    descriptor->is_known = copy >= 0;
    descriptor->has_low_water = is_reading && least_bytes > 1;
    descriptor->is_stream |= type == SOCK_STREAM; /* before Linux 5.15, the protocol's name does not say so */
    close(copy);
}

static enum descriptor_kind kind_of(const struct stat *status) {
    if (S_ISCHR(status->st_mode))
        return major(status->st_rdev) == MEMORY_DEVICES && minor(status->st_rdev) != KERNEL_LOG ? DESCRIPTOR_MEMORY
                                                                                                : DESCRIPTOR_DEVICE;
    return S_ISSOCK(status->st_mode)   ? DESCRIPTOR_SOCKET
           : S_ISFIFO(status->st_mode) ? DESCRIPTOR_PIPE
                                       : DESCRIPTOR_FILE;
}

struct descriptor descriptor_inspect(const struct target *target, int tid, int fd, bool is_reading) {
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/fd/%d", target->pid, tid, fd);
    struct stat status = {0};
    if (stat(path, &status) != 0)
        return (struct descriptor){.kind = DESCRIPTOR_CLOSED};
    struct descriptor descriptor = {.kind = kind_of(&status)};
    if (descriptor.kind == DESCRIPTOR_FILE || descriptor.kind == DESCRIPTOR_MEMORY)
        return descriptor;
    g_autofree char *name = g_strdup_printf("fdinfo/%d", fd);
    g_autofree char *info = proc_read(target->pid, tid, name, NULL);
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    descriptor.is_stream = strstr(protocol, "TCP") || strstr(protocol, "STREAM");
    descriptor.is_unix = g_str_has_prefix(protocol, "UNIX");
    descriptor.may_block = !(proc_status_number(info, "flags", 8) & O_NONBLOCK);
    if (descriptor.may_block && descriptor.kind != DESCRIPTOR_PIPE)
        read_options(&descriptor, take_copy(target, fd), is_reading);
    return descriptor;
}

void descriptor_clear_error(const struct target *target, int fd) {
    int copy = take_copy(target, fd);
    getsockopt(copy, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    close(copy);
}

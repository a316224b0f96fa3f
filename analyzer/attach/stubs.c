#include "analyzer/attach/stubs.h"

#include "analyzer/base/array.h"

#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

enum { PAGE_BYTES = 4096, RETURNED_AT = 10, TRANSFERRED_AT = 21, MEMORY_DEVICES = 1 /* /dev/zero, /dev/urandom */ };

static const char code[48] = "\x48\x89\xc7"                   /* mov %rax, %rdi */
                             "\xb8\x27\0\0\0\x0f\x05"         /* getpid */
                             "\x48\xc7\xc0\x0f\0\0\0\x0f\x05" /* rt_sigreturn */
                             "\x0f\x05"                       /* the rest of the transfer */
                             "\x48\x85\xc0\x79\x02\x31\xc0"   /* an error adds nothing */
                             "\x59\x48\x01\xc8"               /* pop %rcx; add %rcx, %rax */
                             "\x5e\x5a\x59\x5c\xff\xe1";      /* pop %rsi, %rdx, %rcx and %rsp; jmp *%rcx */

/* What the second pops. */
struct transfer {
    uint64_t done_bytes, rsi, rdx, rip, rsp;
};

/* In a module that is never unloaded. */
static uint64_t find_room(const struct target *target) {
    uint64_t room = 0;
    ARRAY_EACH (const struct area, target->areas, area) {
        struct remote_module module = remote_module_at(target->remote, area->start);
        bool stays = area->is_code && module.elf && *module.path == '/' &&
                     (area->owner == OWNER_GLIBC || area->owner == OWNER_LOADER ||
                      target->program_entry - area->start < area->end - area->start);
        GElf_Phdr segment;
        for (int i = 0; stays && gelf_getphdr(module.elf, i, &segment); i++) {
            uint64_t spare_bytes = area->end - (module.bias + segment.p_vaddr + segment.p_memsz);
            if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && spare_bytes >= sizeof(code) &&
                spare_bytes < PAGE_BYTES)
                room = area->end - sizeof(code);
        }
    }
    return room;
}

bool stubs_install(struct target *target, int tid) {
    char there[sizeof(code)];
    if (target_read(target, target->stubs, there, sizeof(there)) && !memcmp(there, code, sizeof(code)))
        return true;
    /* After an exec, the last refresh may be of the program before. */
    uint64_t room = target->stubs ? 0 : find_room(target);
    for (size_t at = 0; room && at < sizeof(code); at += sizeof(long)) {
        long word;
        memcpy(&word, code + at, sizeof(word));
        room = ptrace(PTRACE_POKETEXT, tid, room + at, word) == 0 ? room : 0;
    }
    return (target->stubs = room);
}

uint64_t stubs_return_address(const struct target *target) {
    return target->stubs;
}

uint64_t stubs_returned_address(const struct target *target) {
    return target->stubs + RETURNED_AT;
}

/* Whether the kernel would have gone on until all was transferred. */
static bool waits_for_all(const struct target *target, int tid, const struct user_regs_struct *registers) {
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/fd/%d", target->pid, tid, (int)registers->rdi);
    struct stat status = {0};
    char protocol[32] = "";
    switch (registers->orig_rax) {
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
        return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    case SYS_read:
    case SYS_readv:
        return stat(path, &status) == 0 && S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES;
    case SYS_recvfrom:
    case SYS_recvmsg:
        getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
        return ((registers->orig_rax == SYS_recvmsg ? registers->rdx : registers->r10) & (MSG_WAITALL | MSG_PEEK)) ==
                   MSG_WAITALL &&
               (strstr(protocol, "TCP") || strstr(protocol, "STREAM"));
    default:
        return false;
    }
}

/* What goes onto the thread's stack. */
struct rest {
    struct transfer transfer;
    struct msghdr message;
    struct iovec parts[IOV_MAX];
};

/* Returns how many parts are left. */
static size_t read_rest(const struct target *target, const struct user_regs_struct *registers, bool has_message,
                        bool has_parts, struct rest *rest) {
    struct msghdr *message = &rest->message;
    *message = (struct msghdr){.msg_iov = (void *)registers->rsi, .msg_iovlen = has_parts ? registers->rdx : 1};
    rest->parts[0] = (struct iovec){(void *)registers->rsi, registers->rdx};
    if ((has_message && !target_read(target, registers->rsi, message, sizeof(*message))) ||
        message->msg_iovlen > IOV_MAX ||
        ((has_message || has_parts) &&
         !target_read(target, (uint64_t)message->msg_iov, rest->parts, message->msg_iovlen * sizeof(*rest->parts))))
        return 0;
    size_t count = 0;
    for (size_t i = 0, done = registers->rax; i < message->msg_iovlen; i++) {
        struct iovec part = rest->parts[i];
        size_t taken = MIN(done, part.iov_len);
        done -= taken;
        if (taken < part.iov_len)
            rest->parts[count++] = (struct iovec){(char *)part.iov_base + taken, part.iov_len - taken};
    }
    return count;
}

void stubs_complete_transfer(const struct target *target, int tid, struct user_regs_struct *registers) {
    bool has_message = registers->orig_rax == SYS_sendmsg || registers->orig_rax == SYS_recvmsg;
    bool has_parts = registers->orig_rax == SYS_writev || registers->orig_rax == SYS_readv;
    struct rest rest = {.transfer = {registers->rax, registers->rsi, registers->rdx, registers->rip, registers->rsp}};
    size_t count = target->stubs && (long)registers->rax > 0 && waits_for_all(target, tid, registers)
                       ? read_rest(target, registers, has_message, has_parts, &rest)
                       : 0;
    size_t size = offsetof(struct rest, parts) + count * sizeof(*rest.parts);
    uint64_t sp = (registers->rsp - RED_ZONE_BYTES - size) / 16 * 16, parts = sp + offsetof(struct rest, parts);
    rest.message = (struct msghdr){.msg_iov = (void *)parts, .msg_iovlen = count};
    if (!count || !target_write(target, sp, &rest, size))
        return;
    registers->rsi = has_message ? sp + offsetof(struct rest, message)
                     : has_parts ? parts
                                 : (uint64_t)rest.parts->iov_base;
    registers->rdx = has_message ? registers->rdx : has_parts ? count : rest.parts->iov_len;
    registers->rax = (uint64_t)RESTART_UNLESS_HANDLED;
    registers->rip = registers->rcx = target->stubs + TRANSFERRED_AT;
    registers->rsp = sp;
}

void stubs_unwrap_transfer(const struct target *target, struct user_regs_struct *registers) {
    struct transfer transfer;
    if (!target->stubs || registers->rip != target->stubs + TRANSFERRED_AT ||
        !target_read(target, registers->rsp, &transfer, sizeof(transfer)))
        return;
    registers->rax = transfer.done_bytes + (uint64_t)MAX((long)registers->rax, 0);
    registers->rsi = transfer.rsi;
    registers->rdx = transfer.rdx;
    registers->rip = registers->rcx = transfer.rip;
    registers->rsp = transfer.rsp;
}

#include "preload/waits/channels.h"

#include "common/sys.h"
#include "common/text.h"
#include "preload/state/host.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

enum {
    MAX_ROWS = 4096,
    PAIRS_KEPT = 128,
    LEAST_TRUSTED_NS = 4000000,
    MOST_TRUSTED_NS = 256000000,
    THREAD_QUESTION_NS = 4000000,
    PROCESS_QUESTION_NS = 500000,
    SAVED_NS = 64000000, /* what a budget may save up */
};

enum family { SHARED_MEMORY = 1, INODE, PORTS, TO_SERVER, TO_CLIENT, DESCRIPTOR };

/* Not wiped: a forked child has the sockets too. Inodes, side by side. */
static struct {
    uint32_t count;
    uint64_t inodes[PAIRS_KEPT][2];
} pairs;

static uint32_t number_of(enum family family, uint64_t first, uint64_t second) {
    uint64_t hash = ((first * HASH_MULTIPLIER >> 7 ^ second) * HASH_MULTIPLIER + family) * HASH_MULTIPLIER;
    return FIRST_OBJECT_CHANNEL | (uint32_t)(hash >> 34);
}

uint32_t channels_of_address(const void *address) {
    return number_of(SHARED_MEMORY, (uintptr_t)address, 0);
}

/* Without the second flag, a file system on a network would first write the file out. */
static bool describe(int descriptor, struct stat *status) {
    return SYS(newfstatat, descriptor, "", status, AT_EMPTY_PATH | AT_STATX_DONT_SYNC) == 0;
}

void channels_note_pair(const int descriptors[2]) {
    uint64_t *inodes = pairs.inodes[ADD(pairs.count, 1) % PAIRS_KEPT];
    for (int i = 0; i < 2; i++) {
        struct stat status = {0};
        describe(descriptors[i], &status);
        STORE(inodes[i], status.st_ino);
    }
}

static uint32_t of_pair(uint64_t inode, bool reads) {
    for (unsigned i = 0; i < 2 * PAIRS_KEPT; i++)
        if (PEEK(pairs.inodes[i / 2][i % 2]) == inode)
            return number_of(INODE, 0, PEEK(pairs.inodes[i / 2][i % 2 ^ reads]));
    return 0;
}

union address {
    struct sockaddr_in internet; /* IPv6 has its port in the same place */
    struct sockaddr_un local;
};

/* The server's end knows the client's pid, and both know the path. */
static uint32_t of_named_socket(int descriptor, const union address *server, bool is_server, bool reads) {
    struct ucred client = {.pid = process.pid};
    uint64_t hash = 0;
    if (is_server && SYS(getsockopt, descriptor, SOL_SOCKET, SO_PEERCRED, &client, &(socklen_t){sizeof(client)}) < 0)
        return 0;
    for (size_t i = 0; i < sizeof(server->local.sun_path); i++)
        hash = hash * 31 + (uint8_t)server->local.sun_path[i];
    return number_of(is_server == reads ? TO_SERVER : TO_CLIENT, hash, (uint64_t)client.pid);
}

static uint32_t of_socket(int descriptor, bool reads) {
    union address own = {0};
    union address peer = {0};
    socklen_t own_bytes = sizeof(own);
    if (host_is_sandboxed() || SYS(getpeername, descriptor, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        SYS(getsockname, descriptor, &own, &own_bytes) < 0)
        return 0;
    bool has_name = own_bytes > sizeof(sa_family_t);
    if (own.local.sun_family == AF_UNIX)
        return has_name || peer.local.sun_path[0] || peer.local.sun_path[1]
                   ? of_named_socket(descriptor, has_name ? &own : &peer, has_name, reads)
                   : 0;
    return number_of(PORTS, (reads ? &peer : &own)->internet.sin_port, (reads ? &own : &peer)->internet.sin_port);
}

/* All of these share one inode. */
static uint32_t of_anonymous(int descriptor) {
    char bytes[32];
    char target[32] = {0};
    struct text path = TEXT_OVER(bytes);
    text_add(&path, "/proc/self/fd/");
    text_add_number(&path, (uint64_t)descriptor);
    SYS(readlinkat, AT_FDCWD, bytes, target, sizeof(target) - 1);
    if (text_ends_with(target, "[signalfd]"))
        return (uint32_t)process.pid;
    return text_ends_with(target, "[eventfd]") ? number_of(DESCRIPTOR, (uint64_t)process.pid, (uint64_t)descriptor) : 0;
}

static uint32_t ask(int descriptor, uint32_t kind) {
    struct stat status = {0};
    if (!describe(descriptor, &status))
        return 0;
    if (kind == WAIT_FILE_LOCK || S_ISFIFO(status.st_mode))
        return number_of(INODE, status.st_dev, status.st_ino);
    if (S_ISSOCK(status.st_mode))
        return of_pair(status.st_ino, kind == WAIT_READ) ?: of_socket(descriptor, kind == WAIT_READ);
    return status.st_mode & S_IFMT ? 0 : of_anonymous(descriptor);
}

static void spend(uint64_t *spent_ns, uint64_t now_ns, uint64_t cost_ns) {
    STORE(*spent_ns, MAX(PEEK(*spent_ns), now_ns) + cost_ns);
}

/* A rate limit: each query moves `spent_ns` ahead, and that may not run far past the present. */
static bool may_ask(struct channels *channels, uint64_t now_ns) {
    static WIPED uint64_t process_spent_ns;
    if (channels->spent_ns > now_ns + SAVED_NS || PEEK(process_spent_ns) > now_ns + SAVED_NS)
        return false;
    spend(&channels->spent_ns, now_ns, THREAD_QUESTION_NS);
    spend(&process_spent_ns, now_ns, PROCESS_QUESTION_NS);
    return true;
}

static struct channels_row *find_row(struct thread *thread, uint32_t stack, uint32_t kind, uint32_t channel) {
    static WIPED uint32_t row_count;
    const struct channels_row key = {
        .head = {.kind = RECORD_CHANNELS, .stack = stack}, .kind = kind, .channel = channel};
    return channel ? tally_limited_row(&thread->tallies, &key.head, &row_count, MAX_ROWS) : NULL;
}

struct channels_row *channels_use(struct thread *thread, uint32_t stack, uint32_t kind, uint32_t channel) {
    struct channels_row *row = find_row(thread, stack, kind, channel);
    if (row)
        row->count++;
    return row;
}

static OUT_OF_LINE struct known_channel *learn(struct thread *thread, struct known_channel *known, uint32_t kind,
                                               uint64_t now_ns) {
    struct channels *channels = &thread->channels;
    uint32_t stack = thread->entry->wait.stack;
    uint32_t channel = ask(thread->waiting.descriptor - 1, kind);
    uint32_t trusted_ns =
        known && known->channel == channel ? MIN(2 * known->trusted_ns, MOST_TRUSTED_NS) : LEAST_TRUSTED_NS;
    known = known ?: &channels->known[channels->next++ % CHANNELS_KNOWN];
    *known = (struct known_channel){thread->waiting.descriptor,
                                    stack,
                                    channel,
                                    trusted_ns,
                                    now_ns + trusted_ns,
                                    find_row(thread, stack, kind, channel)};
    return known;
}

void channels_begin(struct thread *thread, uint32_t kind, uint64_t now_ns) {
    struct channels *channels = &thread->channels;
    struct known_channel *known = NULL;
    uint64_t poll_ns = channels->poll_ns;
    channels->poll_ns = 0;
    for (struct known_channel *each = channels->known; each < channels->known + CHANNELS_KNOWN; each++)
        if (each->descriptor == thread->waiting.descriptor && each->stack == thread->entry->wait.stack)
            known = each;
    if (!known || now_ns >= known->until_ns)
        known = may_ask(channels, now_ns) ? learn(thread, known, kind, now_ns) : NULL;
    if (!known)
        return;
    thread->entry->wait.channel = known->channel;
    thread->waiting.channel = known->row;
    if (known->row)
        known->row->count++;
    /* A poll waited for the descriptor that is used next. */
    struct channels_row *polled = poll_ns ? channels_use(thread, channels->poll_stack, kind, known->channel) : NULL;
    if (polled)
        polled->wait_ns += poll_ns;
}

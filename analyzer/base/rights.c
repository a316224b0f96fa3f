#include "analyzer/base/rights.h"

#include "analyzer/base/array.h"
#include "analyzer/base/proc.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NO_GROUP = 65534 };

struct rights {
    uid_t user;
    gid_t group;
    unsigned group_count;
    gid_t groups[];
};

static GHashTable *interned; /* GBytes of struct rights */
static GHashTable *by_user;
static GHashTable *loaded; /* "DEVICE INODE" */

static const struct rights *intern(uid_t user, gid_t group, const GArray *groups) {
    size_t size = sizeof(struct rights) + groups->len * sizeof(gid_t);
    struct rights *rights = g_malloc(size);
    *rights = (struct rights){user, group, groups->len};
    for (unsigned i = 0; i < groups->len; i++)
        rights->groups[i] = g_array_index(groups, gid_t, i);
    g_autoptr(GBytes) bytes = g_bytes_new_take(rights, size);
    interned = interned ?: g_hash_table_new(g_bytes_hash, g_bytes_equal);
    by_user = by_user ?: g_hash_table_new(NULL, NULL);
    if (!g_hash_table_contains(interned, bytes))
        g_hash_table_add(interned, g_bytes_ref(bytes));
    const struct rights *kept = g_bytes_get_data(g_hash_table_lookup(interned, bytes), NULL);
    g_hash_table_insert(by_user, GUINT_TO_POINTER(user), (void *)kept);
    return kept;
}

const struct rights *rights_of_user(uid_t user) {
    const struct rights *known = by_user ? g_hash_table_lookup(by_user, GUINT_TO_POINTER(user)) : NULL;
    if (known || user == 0 || geteuid() != 0)
        return known;
    const struct passwd *entry = getpwuid(user);
    g_autoptr(GArray) groups = g_array_new(FALSE, TRUE, sizeof(gid_t));
    for (int count = 1; entry && groups->len != (unsigned)count;)
        getgrouplist(entry->pw_name, entry->pw_gid, (gid_t *)g_array_set_size(groups, (unsigned)count)->data, &count);
    return intern(user, entry ? entry->pw_gid : NO_GROUP, groups);
}

static char *key_of(const struct stat *file) {
    return g_strdup_printf("%jx %jx", (uintmax_t)file->st_dev, (uintmax_t)file->st_ino);
}

void rights_note_loaded(const struct stat *file) {
    loaded = loaded ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(loaded, key_of(file));
}

bool rights_is_loaded(const struct stat *file) {
    g_autofree char *key = key_of(file);
    return loaded && g_hash_table_contains(loaded, key);
}

/* Some file systems show another device in the maps than to stat, so the program is also taken from its link. */
static void note_all_loaded(int pid) {
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    struct stat program;
    if (stat(link, &program) == 0)
        rights_note_loaded(&program);
    g_autoptr(GArray) maps = proc_read_maps(pid, pid);
    if (!maps)
        return;
    ARRAY_EACH (const struct proc_mapping, maps, mapping)
        if (g_str_equal(mapping->permissions, "r-xp"))
            rights_note_loaded(&(struct stat){.st_dev = mapping->device, .st_ino = mapping->inode});
}

bool rights_of_process(int pid, const struct rights **rights) {
    enum { REAL, EFFECTIVE };
    g_autofree char *status = proc_read(pid, pid, "status", NULL);
    g_autoptr(GArray) users = proc_status_ids(status, "Uid"), mains = proc_status_ids(status, "Gid"),
                      groups = proc_status_ids(status, "Groups");
    if (users->len <= EFFECTIVE || mains->len <= EFFECTIVE)
        return false;
    int which = g_array_index(users, uid_t, EFFECTIVE) ? EFFECTIVE : REAL; /* a setuid program works for its caller */
    uid_t user = g_array_index(users, uid_t, which);
    *rights = user && geteuid() == 0 ? intern(user, g_array_index(mains, gid_t, which), groups) : NULL;
    if (*rights)
        note_all_loaded(pid);
    return true;
}

uid_t rights_user(const struct rights *rights) {
    return rights ? rights->user : geteuid();
}

static struct __user_cap_header_struct capability_header = {.version = _LINUX_CAPABILITY_VERSION_3};

/* The kernel resets the last two at any change of the user. */
static struct {
    struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
    gid_t *groups;
    int group_count, is_dumpable, death_signal;
} own;

/* glibc's setgroups would change every thread. */
RightsScope rights_enter(const struct rights *rights) {
    if (!rights)
        return (RightsScope){0};
    own.group_count = getgroups(0, NULL);
    own.groups = g_renew(gid_t, own.groups, own.group_count);
    own.is_dumpable = prctl(PR_GET_DUMPABLE);
    prctl(PR_GET_PDEATHSIG, &own.death_signal);
    if (getgroups(own.group_count, own.groups) < 0 || syscall(SYS_capget, &capability_header, own.capabilities) != 0 ||
        syscall(SYS_setgroups, rights->group_count, rights->groups) != 0)
        return (RightsScope){.has_failed = true};
    setfsgid(rights->group);
    setfsuid(rights->user);
    struct __user_cap_data_struct none[] = {own.capabilities[0], own.capabilities[1]};
    none[0].effective = none[1].effective = 0;
    return (RightsScope){rights, (gid_t)setfsgid((gid_t)-1) != rights->group ||
                                     (uid_t)setfsuid((uid_t)-1) != rights->user ||
                                     syscall(SYS_capset, &capability_header, none) != 0};
}

void rights_leave(RightsScope *scope) {
    if (!scope->rights)
        return;
    int saved_errno = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_capset, &capability_header, own.capabilities);
    syscall(SYS_setgroups, own.group_count, own.groups);
    prctl(PR_SET_DUMPABLE, own.is_dumpable);
    prctl(PR_SET_PDEATHSIG, own.death_signal);
    errno = saved_errno;
}

#include "preload/counters/counter_names.h"

#include "preload/sys/ledger.h"
#include "preload/sys/map.h"
#include "preload/sys/slow_path.h"

#include <string.h>

enum { MAX_NAMES = 10000, MAX_NAME_BYTES = 1000 };

static WIPED struct {
    struct map refs; /* by hash */
    uint32_t count;
} names;

struct name name_of(const char *text) {
    text = text && *text ? text : "[no name]";
    return (struct name){text, strnlen(text, MAX_NAME_BYTES)};
}

/* A space ends the return type, unless it is in brackets. */
static const char *start_of_qualifiers(const char *signature, const char *at) {
    for (int depth = 0; at > signature && (depth || !strchr(" *&", at[-1])); at--)
        depth += (strchr(">)}", at[-1]) != NULL) - (strchr("<({", at[-1]) != NULL);
    return at;
}

struct name name_in_signature(const char *signature, const char *function) {
    size_t length = strcspn(function, !strncmp(function, "operator", strlen("operator")) ? "" : "<");
    for (const char *at = signature; *at; at++) {
        if ((at == signature || strchr(" :*&", at[-1])) && !strncmp(at, function, length) && at[length] == '(') {
            const char *start = start_of_qualifiers(signature, at);
            return (struct name){start, MIN((size_t)(at - start) + length, (size_t)MAX_NAME_BYTES)};
        }
    }
    return name_of(signature); /* gcc's lambdas */
}

uint64_t name_hash(struct name name) {
    uint64_t hash = name.length;
    for (size_t i = 0; i < name.length; i++)
        hash = (hash ^ (uint8_t)name.bytes[i]) * HASH_MULTIPLIER;
    return hash | 1;
}

bool name_is_at(struct name name, uint32_t ref) {
    const struct ledger_text *text = ledger_at(ref);
    return text->length == name.length && !memcmp(text->bytes, name.bytes, name.length);
}

bool name_table_is_full(void) {
    return LOAD(names.count) >= MAX_NAMES;
}

static uint32_t find(struct name name, uint64_t *hash) {
    uint32_t ref;
    for (*hash = name_hash(name); (ref = (uint32_t)(uintptr_t)map_get(&names.refs, *hash)) && !name_is_at(name, ref);)
        *hash = name_next_hash(*hash);
    return ref;
}

static uint32_t add(struct name name) {
    uint64_t hash;
    uint32_t ref = find(name, &hash);
    if (ref || !(ref = ledger_add_text(name.bytes, name.length)))
        return ref;
    return map_put(&names.refs, hash, (void *)(uintptr_t)ref) ? ref : 0;
}

uint32_t name_intern(struct name name) {
    uint64_t hash;
    if (name_table_is_full()) /* it no longer changes, so a flood of names takes no lock */
        return find(name, &hash);
    SLOW_PATH_SCOPE();
    if (name_table_is_full())
        return find(name, &hash);
    uint32_t ref = add(name);
    if (ref && names.refs.table->count == MAX_NAMES)
        add(name_of(NAME_TOO_MANY));
    STORE(names.count, ref ? names.refs.table->count : names.count);
    return ref;
}

#include "preload/unwind/known_rules.h"

#include "preload/sys/hash.h"

enum { LEAST_NEW = 32, USED_PER_NEW = 8 };

static WIPED struct {
    const struct known_rules *table;
    unsigned new_count;
} rules;

static size_t bytes_for(size_t capacity) {
    return sizeof(struct known_rules) + capacity * sizeof(struct known_rule);
}

static uint64_t checksum_of(const struct known_rules *table, uint64_t seed) {
    return hash_words(seed, &table->capacity, bytes_for(table->capacity) - sizeof(table->checksum));
}

static uint64_t key_of(uintptr_t address, const struct module *module) {
    return module && module->file_hash ? hash_word(module->file_hash, address - module->bias) : 0;
}

static bool is_shareable(uint64_t key, struct rule rule) {
    return key && (rule.kind == RULE_TABLE || rule.kind == RULE_END);
}

/* The key's entry, or a free one. The last entry is always free. */
static size_t probe(const struct known_rules *table, uint64_t key) {
    size_t places = table->capacity - 1;
    size_t at = (key >> 32) * places >> 32;
    for (size_t tries = 0; tries < places; tries++, at = at + 1 < places ? at + 1 : 0)
        if (!table->entries[at].key || table->entries[at].key == key)
            return at;
    return places;
}

void known_rules_adopt(const struct known_rules *table, size_t bytes, uint64_t seed) {
    if (bytes >= bytes_for(1) && table->capacity < bytes && bytes_for(table->capacity) == bytes &&
        table->checksum == checksum_of(table, seed))
        rules.table = table;
}

size_t known_rules_capacity(void) {
    return rules.table ? rules.table->capacity : 0;
}

const struct rule *known_rules_find(uintptr_t address, const struct module *module) {
    uint64_t key = rules.table ? key_of(address, module) : 0;
    const struct known_rule *known = key ? &rules.table->entries[probe(rules.table, key)] : NULL;
    return known && known->key == key ? &known->rule : NULL;
}

struct rule known_rules_get(uintptr_t address, const struct object *object, const struct module *module) {
    const struct rule *known = known_rules_find(address, module);
    if (known)
        return *known;
    struct rule rule = rules_learn(address, object);
    rules.new_count += is_shareable(key_of(address, module), rule);
    return rule;
}

/* A program that needs more than a table holds would else make a new one each time. */
bool known_rules_are_stale(size_t used_count) {
    bool is_full = known_rules_capacity() > KNOWN_RULES_MOST && rules.new_count + KNOWN_RULES_MOST / 2 < used_count;
    return !is_full && rules.new_count >= MAX(used_count / USED_PER_NEW, (size_t)LEAST_NEW);
}

struct known_rules *known_rules_create(size_t count) {
    size_t capacity = count + count / 4 + 2;
    struct known_rules *table = arena_allocate(bytes_for(capacity));
    if (table)
        table->capacity = capacity;
    return table;
}

void known_rules_add(struct known_rules *table, uintptr_t address, const struct module *module, struct rule rule) {
    uint64_t key = key_of(address, module);
    if (is_shareable(key, rule))
        table->entries[probe(table, key)] = (struct known_rule){key, rule};
}

size_t known_rules_seal(struct known_rules *table, uint64_t seed) {
    table->checksum = checksum_of(table, seed);
    return bytes_for(table->capacity);
}

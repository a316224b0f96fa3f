#include "preload/life/settings.h"

#include "preload/sys/log.h"

#include <string.h>
#include <unistd.h>

struct settings settings;
const char *const *settings_source;

const char *settings_variable(const char *name) {
    size_t length = strlen(name);
    for (const char *const *entry = settings_source ?: (const char *const *)environ; entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return (*entry)[length + 1] ? *entry + length + 1 : NULL;
    return NULL;
}

uint64_t settings_hash_text(uint64_t hash, const char *text) {
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3ULL; /* FNV-1a */
    return hash * 31 + 1;
}

uint64_t settings_hash(void) {
    uint64_t hash = 0;
    for (const struct variable *variable = variables; variable->name; variable++)
        hash = settings_hash_text(hash, settings_variable(variable->name));
    return hash;
}

void settings_read(bool warn) {
    for (const struct variable *variable = variables; variable->name; variable++) {
        uint64_t *value = (uint64_t *)((char *)&settings + variable->offset);
        const char *text = settings_variable(variable->name);
        const char *cause = text ? variable->parse(text, value) : NULL;
        if (cause && warn)
            LOG(variable->name, "=", text, ": ", cause, "; using the default, ", variable->fallback);
        if (cause || !text)
            variable->parse(variable->fallback, value);
    }
}

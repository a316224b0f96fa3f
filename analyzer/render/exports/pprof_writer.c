/* Fields may come in any order, so each function, location and string is written when it is first needed. */
#include "analyzer/render/exports/pprof_writer.h"

#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/render/exports/protobuf.h"
#include "analyzer/render/gzip.h"
#include "analyzer/render/numbering.h"

#include <string.h>

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME_NANOS = 9,
    PROFILE_DURATION_NANOS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_BUILD_ID = 6, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

struct pprof {
    struct view *view;
    GByteArray *out;
    struct numbering *strings, *mappings, *functions, *samples;
    GArray *location_written; /* bool, by the location's id */
    GArray *values;           /* int64_t[METRICS], by sample */
    size_t type_count;
};

static guint string_index(struct pprof *pprof, const char *text) {
    bool is_new;
    guint index = numbering_add(pprof->strings, words_intern_exact(text), NULL, &is_new);
    if (is_new)
        protobuf_put_bytes(pprof->out, PROFILE_STRING, text, strlen(text));
    return index;
}

static guint mapping_id(struct pprof *pprof, const struct module *module) {
    bool is_new;
    guint id = numbering_add(pprof->mappings, module, NULL, &is_new) + 1;
    if (is_new) {
        GByteArray *mapping = g_byte_array_new();
        protobuf_put_number(mapping, MAPPING_ID, id);
        protobuf_put_number(mapping, MAPPING_FILE, string_index(pprof, words_intern(module->path)));
        protobuf_put_number(mapping, MAPPING_BUILD_ID, string_index(pprof, module->build_id));
        /* Without these flags pprof looks for the binary, to name the frames again. */
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
            protobuf_put_number(mapping, field, 1);
        protobuf_put_message(pprof->out, PROFILE_MAPPING, mapping);
    }
    return id;
}

static guint function_id(struct pprof *pprof, const struct location *location) {
    const char *name = view_function_label(pprof->view, location->function);
    bool is_new;
    guint id = numbering_add(pprof->functions, name, location->file, &is_new) + 1;
    if (is_new) {
        GByteArray *function = g_byte_array_new();
        protobuf_put_number(function, FUNCTION_ID, id);
        protobuf_put_number(function, FUNCTION_NAME, string_index(pprof, name));
        protobuf_put_number(function, FUNCTION_FILE, string_index(pprof, location->file ? location->file : ""));
        protobuf_put_message(pprof->out, PROFILE_FUNCTION, function);
    }
    return id;
}

static guint location_id(struct pprof *pprof, const struct location *location) {
    bool *written = numbering_slot(pprof->location_written, location->id);
    if (!*written) {
        *written = true;
        GByteArray *line = g_byte_array_new(), *message = g_byte_array_new();
        protobuf_put_number(line, LINE_FUNCTION, function_id(pprof, location));
        protobuf_put_number(line, LINE_NUMBER, (uint64_t)location->line);
        protobuf_put_number(message, LOCATION_ID, location->id + 1);
        protobuf_put_number(message, LOCATION_MAPPING, location->module ? mapping_id(pprof, location->module) : 0);
        protobuf_put_message(message, LOCATION_LINE, line);
        protobuf_put_message(pprof->out, PROFILE_LOCATION, message);
    }
    return location->id + 1;
}

static void put_label(struct pprof *pprof, GByteArray *sample, const char *key, const char *text) {
    GByteArray *label = g_byte_array_new();
    protobuf_put_number(label, LABEL_KEY, string_index(pprof, key));
    protobuf_put_number(label, LABEL_TEXT, string_index(pprof, text));
    protobuf_put_message(sample, SAMPLE_LABEL, label);
}

static void put_sample(struct pprof *pprof, const struct call *call, const char *thread, const int64_t *values) {
    GByteArray *sample = g_byte_array_new(), *locations = g_byte_array_new(), *amounts = g_byte_array_new();
    for (; call; call = call->caller)
        protobuf_put_varint(locations, location_id(pprof, call->location));
    for (size_t type = 0; type < pprof->type_count; type++)
        protobuf_put_varint(amounts, (uint64_t)values[type]);
    protobuf_put_message(sample, SAMPLE_LOCATIONS, locations);
    protobuf_put_message(sample, SAMPLE_VALUES, amounts);
    put_label(pprof, sample, "thread", thread);
    protobuf_put_message(pprof->out, PROFILE_SAMPLE, sample);
}

static void put_value_type(struct pprof *pprof, unsigned field, const char *name, enum unit unit) {
    static const char *const units[] = {[UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count", [UNIT_NS] = "nanoseconds"};
    GByteArray *type = g_byte_array_new();
    protobuf_put_number(type, VALUE_TYPE_NAME, string_index(pprof, name));
    protobuf_put_number(type, VALUE_TYPE_UNIT, string_index(pprof, units[unit]));
    protobuf_put_message(pprof->out, field, type);
}

static void put_times(struct pprof *pprof, int64_t duration_ns) {
    int64_t start_ns = INT64_MAX, end_ns = 0;
    PROCESSES_EACH (pprof->view->profile, process) {
        start_ns = MIN(start_ns, quantity_add(process->start_unix_ns, process->from_ns));
        end_ns = MAX(end_ns, quantity_add(process->start_unix_ns, process->to_ns));
    }
    if (start_ns > end_ns)
        return;
    start_ns = duration_ns ? end_ns - duration_ns : start_ns;
    protobuf_put_number(pprof->out, PROFILE_TIME_NANOS, (uint64_t)start_ns);
    protobuf_put_number(pprof->out, PROFILE_DURATION_NANOS, (uint64_t)(end_ns - start_ns));
}

/* pprof takes the first mapping for the program. */
static void put_programs(struct pprof *pprof) {
    PROCESSES_EACH (pprof->view->profile, process) {
        for (size_t i = 0; i < process->module_count; i++)
            if (!strstr(process->modules[i]->name, ".so"))
                mapping_id(pprof, process->modules[i]);
    }
}

struct pprof *pprof_create(struct view *view) {
    struct pprof *pprof = g_new(struct pprof, 1);
    *pprof = (struct pprof){view,
                            g_byte_array_new(),
                            numbering_create(),
                            numbering_create(),
                            numbering_create(),
                            numbering_create(),
                            g_array_new(false, true, sizeof(bool)),
                            g_array_new(false, true, sizeof(int64_t[METRICS])),
                            0};
    string_index(pprof, "");
    put_programs(pprof);
    return pprof;
}

void pprof_add_type(struct pprof *pprof, const char *name, enum unit unit) {
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, name, unit);
    pprof->type_count++;
}

void pprof_add_value(struct pprof *pprof, const struct call *call, const char *thread, int64_t value) {
    int64_t *values = numbering_slot(pprof->values, numbering_add(pprof->samples, call, thread, NULL));
    values[pprof->type_count - 1] += value;
}

void pprof_finish(struct pprof *pprof, const struct pprof_facts *facts, FILE *out) {
    static const int64_t zeros[METRICS];
    put_times(pprof, facts->duration_ns);
    if (facts->default_type)
        protobuf_put_number(pprof->out, PROFILE_DEFAULT_SAMPLE_TYPE, string_index(pprof, facts->default_type));
    put_value_type(pprof, PROFILE_PERIOD_TYPE, facts->period_type, facts->period_unit);
    protobuf_put_number(pprof->out, PROFILE_PERIOD, (uint64_t)facts->period);
    for (guint i = 0; i < numbering_count(pprof->samples); i++) {
        const struct numbered *sample = numbering_at(pprof->samples, i);
        progress_show("Writing stacks", i, numbering_count(pprof->samples));
        if (memcmp(numbering_slot(pprof->values, i), zeros, sizeof(zeros)) != 0)
            put_sample(pprof, sample->first, sample->second, numbering_slot(pprof->values, i));
    }
    g_autoptr(GByteArray) packed = gzip_compress(pprof->out->data, pprof->out->len);
    fwrite(packed->data, 1, packed->len, out);
    g_byte_array_unref(pprof->out);
    numbering_destroy(pprof->strings);
    numbering_destroy(pprof->mappings);
    numbering_destroy(pprof->functions);
    numbering_destroy(pprof->samples);
    g_array_unref(pprof->location_written);
    g_array_unref(pprof->values);
    g_free(pprof);
}

/* Changes a JSON input value by value, since changed bytes seldom get past the parser. */
#include <glib.h>
#include <jansson.h>
#include <stdint.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

struct place {
    json_t *parent, *value;
    const char *key; /* NULL in an array */
    size_t index;
};

static GArray *list_places(json_t *document) {
    GArray *places = g_array_new(FALSE, FALSE, sizeof(struct place));
    g_array_append_val(places, (struct place){.value = document});
    for (unsigned i = 0; i < places->len; i++) {
        struct place place = {.parent = g_array_index(places, struct place, i).value};
        json_array_foreach(place.parent, place.index, place.value) g_array_append_val(places, place);
        json_object_foreach(place.parent, place.key, place.value) g_array_append_val(places, place);
    }
    return places;
}

static json_t *change_number(GRand *random, json_int_t old) {
    uint64_t power = UINT64_C(1) << g_rand_int_range(random, 0, 64);
    const uint64_t choices[] = {
        0, UINT64_MAX, INT64_MAX, (uint64_t)old + 1, (uint64_t)old - 1, power, power - 1, g_rand_int(random) % 8};
    return json_integer((json_int_t)choices[g_rand_int(random) % G_N_ELEMENTS(choices)]);
}

static json_t *change_string(GRand *random, const char *old) {
    static const char *const odd[] = {"", "\033]0;title\a", "\302\2332J", "a;b 1\n", "</script>", "%n%s", "../", "<(["};
    char text[256];
    g_strlcpy(text, g_rand_int(random) % 4 ? old : odd[g_rand_int(random) % G_N_ELEMENTS(odd)], sizeof(text));
    size_t size = strlen(text);
    if (size && g_rand_boolean(random))
        size = LLVMFuzzerMutate((uint8_t *)text, size, sizeof(text));
    return json_stringn(text, size) ?: json_null();
}

static void change(GRand *random, const GArray *places) {
    const struct place *place = &g_array_index(places, struct place, g_rand_int_range(random, 1, (int)places->len));
    const json_t *other = g_array_index(places, struct place, g_rand_int(random) % places->len).value;
    unsigned action = g_rand_int(random) % 8;
    json_t *value = NULL;
    if (action > 1 && json_is_integer(place->value))
        value = change_number(random, json_integer_value(place->value));
    else if (action > 1 && json_is_string(place->value))
        value = change_string(random, json_string_value(place->value));
    else if (action > 3 && !place->key)
        json_array_append_new(place->parent, json_deep_copy(place->value));
    else if (action % 2)
        value = json_deep_copy(other);
    else if (place->key)
        json_object_del(place->parent, place->key);
    else
        json_array_remove(place->parent, place->index);
    if (value && place->key)
        json_object_set_new(place->parent, place->key, value);
    else if (value)
        json_array_set_new(place->parent, place->index, value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    json_t *document = seed % 4 ? json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL) : NULL;
    if (!document)
        return LLVMFuzzerMutate(data, size, capacity);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    for (int changes = g_rand_int_range(random, 1, 5); changes > 0; changes--) {
        g_autoptr(GArray) places = list_places(document);
        if (places->len > 1)
            change(random, places);
    }
    size = json_dumpb(document, (char *)data, capacity, JSON_COMPACT);
    json_decref(document);
    return MIN(size, capacity);
}

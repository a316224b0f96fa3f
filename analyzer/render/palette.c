#include "analyzer/render/palette.h"

#include "analyzer/base/words.h"

#include <math.h>
#include <string.h>

static struct origin origin_named(const char *name, int hue, int saturation) {
    return (struct origin){words_intern_exact(name), hue, saturation};
}

static bool is_runtime(const char *name) {
    static const char *const prefixes[] = {"libc.so",   "libm.so",  "libpthread.so", "ld-linux", "linux-vdso",
                                           "libstdc++", "libgcc_s", "libc++.so",     "libc++abi"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

/* The program is warm and libraries are cool. A library's version has no say, so an upgrade keeps its colour. */
static struct origin module_origin(const char *name) {
    static const int library_hues[] = {84, 120, 152, 176, 198, 234, 262};
    if (!strstr(name, ".so"))
        return origin_named(name, 34, 92);
    if (is_runtime(name))
        return origin_named("C and C++ runtime", 215, 14);
    g_autofree char *stem = g_strndup(name, strcspn(name, ".-"));
    return origin_named(name, library_hues[g_str_hash(stem) % G_N_ELEMENTS(library_hues)], 60);
}

struct origin palette_origin(const struct location *location) {
    if (!location)
        return origin_named("thread", 220, 8);
    if (location->function->kind == FUNCTION_CALL)
        return origin_named("recorded call", 356, 82);
    if (location->module)
        return module_origin(location->module->name);
    if (location->function->kind == FUNCTION_NAMED)
        return origin_named(location->is_python ? "Python" : "JIT code", 56, 72);
    return origin_named("no code", 0, 0);
}

static int scope_drift(const char *name) {
    g_autofree char *scope = g_strndup(name, strcspn(name, "<("));
    char *end = g_strrstr(scope, "::");
    if (!end)
        return 0;
    *end = '\0';
    return (int)(g_str_hash(scope) % 5) * 8 - 16;
}

struct tint palette_tint(const struct location *location) {
    if (!location)
        return (struct tint){6, 0};
    const char *name = location->function->name;
    guint hash = g_str_hash(name);
    if (location->function->kind == FUNCTION_UNNAMED)
        return (struct tint){8 + (int)(hash % 3), 0};
    return (struct tint){(int)(hash % 9) - 5, scope_drift(name)};
}

/* Not every SVG reader knows hsl(). */
static unsigned rgb_from_hsl(double hue, double saturation_percent, double lightness_percent) {
    double lightness = lightness_percent / 100, reach = saturation_percent / 100 * MIN(lightness, 1 - lightness);
    unsigned rgb = 0;
    for (int channel = 0; channel < 3; channel++) {
        double sector = fmod(channel * 8 + hue / 30, 12);
        rgb = rgb << 8 | (unsigned)lround(255 * (lightness - reach * CLAMP(MIN(sector - 3, 9 - sector), -1, 1)));
    }
    return rgb;
}

unsigned palette_colour(struct origin origin, struct tint tint) {
    return rgb_from_hsl(origin.hue + tint.drift, origin.saturation, 76 + tint.shade);
}

unsigned palette_change_colour(int64_t before, int64_t after) {
    if (before == after)
        return rgb_from_hsl(0, 0, 89);
    double strength = sqrt(fabs((double)(after - before)) / (double)MAX(before, after));
    return rgb_from_hsl(after > before ? 4 : 214, 20 + 65 * strength, 89 - 22 * strength);
}

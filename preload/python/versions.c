#include "preload/python/versions.h"

#include "common/sys.h"

#include <stddef.h>

// clang-format off
static const struct python_version versions[] = {
    /*   state          c_frame   frame                        code                          text */
    {10, {24, 48, 264}, {-1, 8},  {24, 32, 96, -1, -1, true},  {112, 104, 40, 120, -1,  176}, {48, 72}},
    {11, {-1, 56, -1},  {8, 16},  {48, 32, 56, 68, -1, false}, {128, 112, 72, 136, 168, 184}, {48, 72}},
    {12, {-1, 56, -1},  {0, -1},  {8,  0,  56, -1, 70, false}, {128, 112, 68, 136, 176, 192}, {40, 56}},
    {13, {72, -1, -1},  {-1, -1}, {8,  0,  56, -1, 70, false}, {128, 112, 68, 136, 184, 200}, {40, 56}},
    {14, {72, -1, -1},  {-1, -1}, {8,  0,  56, -1, 74, false}, {128, 112, 68, 136, 192, 208}, {40, 56}},
};
// clang-format on

const struct python_version *versions_find(unsigned minor) {
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].minor == minor)
            return &versions[i];
    return NULL;
}

#include "analyzer/names/python.h"
#include "tests/unit/unit.h"

static bool is_installed(const char *python, const char *path) {
    return python_is_installed(&(struct process){.python.module = &(struct module){.path = python}},
                               &(struct module){.path = path});
}

TEST(a_folder_of_libraries_is_known_by_its_whole_name) {
    assert_true(is_installed("/opt/env/bin/python", "/usr/lib64/libz.so"));
    assert_true(is_installed("/opt/env/bin/python", "/opt/env/lib/libz.so"));
    assert_false(is_installed("/opt/env/bin/python", "/library/own.so"));
    assert_false(is_installed("/opt/env/bin/python", "/opt/env/library/own.so"));
}

UNIT_MAIN(UNIT(a_folder_of_libraries_is_known_by_its_whole_name))

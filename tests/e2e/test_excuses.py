"""Leaks that a program excuses through LeakSanitizer's interface, with that sanitizer as the judge."""
import re

import pytest
from checking import check

from harness import program

EXCUSED, PLUGIN = program("excused"), program("libexcused_plugin.so")


@pytest.fixture(scope="module")
def sanitized(module_box):
    return module_box.compile("excused.c", "-fsanitize=leak", "-fno-builtin", name="excused-lsan")


def sanitizer_s_bytes(run):
    return sum(map(int, re.findall(r"SUMMARY: LeakSanitizer: (\d+) byte", run.stderr)))


@pytest.mark.parametrize("case, left", [("suppressed", 64), ("suppressed_in_child", 0), ("ignored", 64),
                                        ("ignored_then_freed", 64), ("disabled", 96), ("root_regions", 96),
                                        ("in_plugin", 64)])
def test_what_is_left_is_what_leaksanitizer_reports(box, sanitized, case, left):
    assert box.profile(EXCUSED, case, PLUGIN, EVENTS="+leaks").report()["totals"]["leak-bytes"] == left
    options = {"status": None, "env": {"LSAN_OPTIONS": "fast_unwind_on_malloc=0"}}
    assert sanitizer_s_bytes(box.run(sanitized, case, PLUGIN, **options)) == left


@pytest.mark.parametrize("case, left", [("suppressed", 64), ("ignored", 64), ("disabled", 96), ("root_regions", 96)])
def test_a_sanitizer_gets_the_calls_too(box, sanitized, case, left):
    run = box.profile(sanitized, case, EVENTS="+leaks", status=23, env={"LSAN_OPTIONS": "fast_unwind_on_malloc=0"})
    assert sanitizer_s_bytes(run) == left


def test_only_a_process_that_is_scanned_finds_the_functions(box):
    assert box.compare(EXCUSED, "looks").stdout == "0 0 -1\n"
    assert box.profile(EXCUSED, "looks", EVENTS="+leaks").stdout == "1 1 0\n"


def test_code_that_only_asks_for_checks_finds_none(box):
    (box.path / "asks.c").write_text("void __lsan_do_leak_check(void) __attribute__((weak));\n"
                                     "int main(void) { return __lsan_do_leak_check != 0; }\n")
    assert box.compare(box.compile(box.path / "asks.c"), EVENTS="+leaks").status == 0


def test_the_program_s_own_suppressions_are_listed_if_used_and_survive_saving(box):
    box.analyzer("save", "-o", "saved.json", box.profile(EXCUSED, "suppressed", EVENTS="+leaks").output)
    verdict = check(box, "--max", "leak-bytes=64", "saved.json")
    assert verdict["suppressions"] == [{"kind": "leak", "pattern": "make_table", "file": "__lsan_default_suppressions",
                                        "line": 3, "count": 2, "bytes": 3000}]

"""Suppression files, with LeakSanitizer itself as the judge of what a pattern means."""
import json
import re

import pytest
from checking import GROWING, SAMPLES, as_windows_saves_it, check, refusal, save_baseline

WORDS = ("leak", "retry", "tree")
ALL_BYTES = 640 + 640 + 128


@pytest.fixture(scope="module")
def profile(module_box):
    return module_box.profile(GROWING, *WORDS, EVENTS="+leaks").output


@pytest.fixture(scope="module")
def builds(module_box):
    """As C++, where a name has its parameters: one build for libprof and one for LeakSanitizer."""
    flags = ("-O0", "-fpermissive", "-w")
    plain = module_box.compile("growing.c", *flags, compiler="g++", name="growing-plain")
    return (module_box.profile(plain, *WORDS, EVENTS="+leaks").output,
            module_box.compile("growing.c", *flags, "-fsanitize=leak", compiler="g++", name="growing-lsan"))


def suppress(box, text):
    (box.path / "leaks.supp").write_bytes(text if isinstance(text, bytes) else text.encode())
    return "--suppressions", "leaks.supp"


@pytest.mark.parametrize("pattern, left", [
    ("handle_retry", 768), ("handle_re", 128), ("^lose_b", 128), ("^blocks", ALL_BYTES), ("h*le*quest", 768),
    ("make_leaf", ALL_BYTES - 64), ("make_le?f", ALL_BYTES), ("growing.c$", 0),
    ("growing.$", ALL_BYTES), ("/growing-", 0), ("^main$", 0), ("calloc", 0), ("*", 0),
])
def test_a_pattern_hides_what_it_hides_from_leaksanitizer(box, builds, pattern, left):
    profile, sanitized = builds
    assert box.report(profile, *suppress(box, f"leak:{pattern}\n"))["totals"]["leak-bytes"] == left
    env = {"LSAN_OPTIONS": "suppressions=leaks.supp:fast_unwind_on_malloc=0"}
    run = box.run(sanitized, *WORDS, status=None, env=env)
    assert sum(map(int, re.findall(r"SUMMARY: LeakSanitizer: (\d+) byte", run.stderr))) == left, run.stderr


def test_a_pattern_may_have_parameters(box, builds):
    """LeakSanitizer's names have them too, with a symbolizer that gcc's lacks."""
    assert box.report(builds[0], *suppress(box, "leak:handle_retry(\n"))["totals"]["leak-bytes"] == 768


@pytest.fixture(scope="module")
def library_leaks(module_box):
    source = module_box.path / "library.cpp"
    source.write_text("""#include <cstring>
        #include <new>
        void *volatile last;
        int main() { last = strdup("123"); last = new long; last = new char[16]; last = 0; }""")
    return module_box.profile(module_box.compile(source, "-O0", compiler="g++"), EVENTS="+leaks").output


@pytest.mark.parametrize("pattern, hidden", [
    ("__strdup", 4), ("__interceptor_strdup", 4), ("operator new(unsigned long)", 8),
    ("operator new[](unsigned long)", 16), ("operator new(int)", 0), ("std::", 0)])
def test_a_library_s_function_matches_by_its_other_names(box, library_leaks, pattern, hidden):
    assert box.report(library_leaks, *suppress(box, f"leak:{pattern}\n"))["totals"]["leak-bytes"] == 28 - hidden


def test_lines_may_end_in_a_carriage_return_alone(box, profile):
    assert box.report(profile, *suppress(box, b"# all\rleak:lose_\r"))["totals"]["leak-bytes"] == 0


def test_what_only_a_suppressed_block_points_to_is_suppressed(box, profile):
    assert box.folded(profile, "leak-bytes", *suppress(box, "leak:lose_tree")).total("make_leaf") == 0
    assert box.folded(profile, "leak-bytes").total("make_leaf") == 64


def test_check_lists_used_and_unused_entries_of_the_sample_in_any_dress(box, profile):
    for path in (SAMPLES / "leaks.supp", as_windows_saves_it(box, SAMPLES / "leaks.supp")):
        verdict = check(box, "--max", "leak-count=10", "--suppressions", path, profile)
        assert [(row["pattern"], row["line"], row["count"], row["bytes"]) for row in verdict["suppressions"]] == [
            ("^handle_request$", 2, 10, 640), ("lose_*ee", 3, 2, 128), ("libfontconfig.so", 6, 0, 0)]
        assert f"Unused suppressions: leak:libfontconfig.so ({path}:6)." in verdict["warnings"]


def test_reports_leave_suppressed_leaks_out_and_say_so(box, profile):
    options = (*suppress(box, b"# caf\xe9\n\t leak: handle_retry \n"), "--suppressions", SAMPLES / "leaks.supp")
    text = box.analyzer(*options, profile).stdout
    assert "leak:handle_retry (640 B in 10 blocks)" in text and "Unused suppressions: leak:libfontconfig.so" in text
    totals = box.report(profile, *options)["totals"]
    assert (totals["leak-bytes"], totals["live-bytes"]) == (0, ALL_BYTES)
    clean = box.profile(GROWING, EVENTS="+leaks").output
    assert json.loads(box.analyzer("diff", "--json", *options, clean, profile).stdout)["functions"]["leak-bytes"] == []
    assert "has no effect" in box.analyzer(*options, box.profile(GROWING).output).stdout


def test_a_suppressed_leak_is_no_new_site(box):
    save_baseline(box, "--", GROWING)
    check(box, "--baseline", "memory.json", *suppress(box, "leak:lose_blocks"), "--", GROWING, "leak")


@pytest.mark.parametrize("text, message", [
    ("\nleek:f", "line 2: unknown kind of suppression 'leek'; did you mean 'leak'?"),
    ("ns::f", "line 1: 'ns::f' does not start with 'leak:'"),
    ("leak:\n", "line 1: no pattern"),
    ("{\n  name\n  Memcheck:Leak\n}", "line 1: this is valgrind's format"),
    ("leak:f".encode("utf-16"), "it is not UTF-8 text"),
])
def test_a_bad_file_is_refused(box, profile, text, message):
    assert f"leaks.supp: {message}" in refusal(box, "--max", "leak-bytes=0", *suppress(box, text), profile)


def test_a_missing_file_is_refused_before_the_command_runs(box):
    assert "absent.supp: No such file" in refusal(box, "--max=leak-bytes=0", "--suppressions=absent.supp", "--", "true")

"""Sanitizers and valgrind give the verdict that they give without libprof."""
import functools
import re

import pytest

from harness import ANALYZER, PRELOADED, allocated, program, tool

pytestmark = pytest.mark.slow

LOST = "230 byte(s) leaked in 7 allocation(s)"
CLEAN = {"clean": None, "clean_with_plugin": None}
LEAKS = {"leaks": LOST, "overflows_array_size": "reallocarray-overflow"}
SANITIZERS = {  # each case, and what the report says
    "address": {**CLEAN, **LEAKS, "frees_what_new_gave": "alloc-dealloc-mismatch",
                "deletes_as_base": "new-delete-type-mismatch", "deletes_array_as_one": "alloc-dealloc-mismatch",
                "frees_twice": "double-free", "reads_past_block": "heap-buffer-overflow",
                "prints_freed_text": "heap-use-after-free", "crashes": "SEGV"},
    "leak": {**CLEAN, **LEAKS},
    "thread": {**CLEAN, "races": "data race", "races_and_exits_at_once": "data race",
               "inverts_spin_locks": "lock-order-inversion", "unlocks_free_mutex": "unlock of an unlocked mutex"},
    "undefined": {"clean": None, "overflows_integer": "signed integer overflow"},
}
VALGRIND = [("memcheck", "clean", None), ("memcheck", "leaks", "definitely lost: 230 bytes"),
            ("memcheck", "frees_what_new_gave", "Mismatched free"), ("helgrind", "clean", None),
            ("helgrind", "races", "Possible data race")]
VERDICT = re.compile(r"SUMMARY: \w+Sanitizer: (?:\d+ byte.*|[\w -]+?(?= [(/.]|$))|runtime error: .*|ERROR SUMMARY: \d+"
                     r"|(?:lost|reachable): .*|FILE DESCRIPTORS.*", re.MULTILINE)


@pytest.fixture(scope="module")
def build(module_box):
    """gcc's runtimes come after libprof, and clang's are in the program."""
    @functools.cache
    def built(compiler, sanitizer):
        flags = [f"-fsanitize={sanitizer}"] if sanitizer else []
        return module_box.compile("faulty.cpp", "-std=gnu++20", "-fsized-deallocation", "-gdwarf-4", *flags,
                                  compiler=compiler, name=f"{compiler}-{sanitizer}")
    return built


def each_way(box, *command, **options):
    """The runs alone, preloaded and under `run`. Older runtimes do not start if addresses are spread widely."""
    return [box.run(tool("setarch"), "--addr-no-randomize", *way, *command, program("libplugin.so"), status=None,
                    **options) for way in ((), PRELOADED, (ANALYZER, "run", "-o", "run.json", "--"))]


def assert_same_verdict(runs, finding):
    alone, *others = [(run.status, VERDICT.findall(run.stderr)) for run in runs]
    assert others == [alone, alone], [run.stderr for run in runs]
    assert all(finding in run.stderr if finding else run.status == 0 for run in runs), [run.stderr for run in runs]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("sanitizer, case", [(name, case) for name, cases in SANITIZERS.items() for case in cases])
def test_sanitizer(box, build, compiler, sanitizer, case):
    assert_same_verdict(each_way(box, build(compiler, sanitizer), case), SANITIZERS[sanitizer][case])


@pytest.mark.parametrize("name, case, finding", VALGRIND)
def test_valgrind(box, build, name, case, finding):
    options = ["--leak-check=full", "--track-fds=yes"] if name == "memcheck" else []
    command = tool("valgrind"), f"--tool={name}", "--error-exitcode=9", "--read-inline-info=no", *options
    assert_same_verdict(each_way(box, *command, build("g++", None), case), finding)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("settings", [{}, {"SAMPLE_BYTES": "1M"}], ids=["exact", "sampled"])
def test_a_leak_is_suppressed_by_its_function(box, build, compiler, settings):
    (box.path / "known").write_text("leak:lose\n")
    runs = each_way(box, build(compiler, "address"), "leaks", env={"LSAN_OPTIONS": "suppressions=known"}, **settings)
    assert_same_verdict(runs, None)


@pytest.mark.parametrize("case", ["inverts_spin_locks", "unlocks_free_mutex", "races_in_read"])
def test_thread_sanitizer_s_stack_has_the_function_that_called_a_wrapper(box, build, case):
    """Suppressions go by these names."""
    stacks = [re.findall(r"#\d+ (\w+) \S*(?:faulty.cpp|cases.h):(\d+)", run.stderr)
              for run in each_way(box, build("g++", "thread"), case)]
    assert case in dict(stacks[0]) and stacks[1:] == [stacks[0]] * 2


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_no_address_that_a_wrapper_left_on_the_stack_hides_a_leak(box, build, sanitizer):
    assert "8 byte(s) leaked" in box.profile(build("g++", sanitizer), "leaks_a_buffer", status=None).stderr


def test_what_a_sanitizer_s_operators_give_is_recorded(box, build):
    assert allocated(box.profile(build("g++", "address"), "leaks", status=1), "lose", "operator new") == (1, 40, 40)

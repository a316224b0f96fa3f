"""An allocation that fails is the first finding, and what a process could not measure is not zero."""
import json

import pytest
from checking import GROWING, check, refusal
from harness import LIBRARY, PYTHON, program

FAILURES = program("failures")
TOO_MUCH = 1 << 47

NEW = """\
#include <new>
volatile unsigned long size = 1ul << 47;
void *volatile sink;
__attribute__((noinline)) void throwing() { sink = new char[size]; }
__attribute__((noinline)) void quiet() { sink = new (std::nothrow) char[size]; }
int main() { quiet(); try { throwing(); } catch (std::bad_alloc &) { return 0; } return 1; }
"""


def failures(report):
    found = [finding for finding in report["findings"] if finding["kind"] == "out-of-memory"]
    assert report["findings"][:len(found)] == found
    return found


@pytest.mark.parametrize("call", "malloc calloc realloc aligned_alloc posix_memalign mmap mremap sbrk brk".split())
def test_each_way_to_allocate(box, call):
    (finding,) = failures(box.compare(FAILURES, "one", call).report())
    assert finding["function"] == "ask" and finding["failure"]["functions"][-3:] == ["one", "ask", call]
    assert finding["failure"]["bytes"] == (TOO_MUCH // 2 if call == "mremap" else TOO_MUCH)
    assert f"TiB, and {call} failed" in finding["text"] and "Called from one" in finding["text"]


@pytest.mark.parametrize("settings", [{"SAMPLE_BYTES": "1MiB"}, {"preload": (LIBRARY, "libjemalloc.so.2")}])
def test_in_other_modes(box, settings):
    (finding,) = failures(box.compare(FAILURES, "one", "malloc", **settings).report())
    assert (finding["function"], finding["failure"]["bytes"]) == ("ask", TOO_MUCH)


@pytest.mark.parametrize("flags", [(), ("-ljemalloc",), ("-l:libjemalloc_pic.a",)])
def test_operator_new(box, flags):
    (box.path / "new.cpp").write_text(NEW)
    box.analyzer("run", "-o", "out.json", "--", box.compile(box.path / "new.cpp", *flags, compiler="g++"))
    assert [(each["function"], each["failure"]["bytes"], each["failure"]["count"])
            for each in failures(box.report("out.json"))] == [("throwing", TOO_MUCH, 1), ("quiet", TOO_MUCH, 1)]


def test_pythons_memory_error(box):
    run = box.profile(PYTHON, "-c", "def load(): return bytearray(1 << 47)\nload()", status=1)
    assert "MemoryError" in run.stderr and failures(run.report())[0]["function"] == "load"


def test_a_size_that_overflowed(box):
    assert "an impossible size" in failures(box.compare(FAILURES, "overflow").report())[0]["text"]


def test_a_heap_that_fills_the_address_space(box):
    box.analyzer("run", "-o", "out.json", "--", FAILURES, "exhaustion", status=-9)
    (finding,) = failures(box.report("out.json"))
    assert (finding["function"], finding["failure"]["bytes"]) == ("exhaustion", 1000)


@pytest.mark.parametrize("case, status, count", [
    ("probes", 0, 0), ("probes", 1, 0), ("halving", 0, 0), ("reservation", 0, 0), ("reservation", 1, 1)])
def test_a_probe_is_no_failure_unless_the_process_fails_for_it(box, case, status, count):
    run = box.compare(FAILURES, case, status, status=status)
    assert run.process.rows("failures") and len(failures(run.report())) == count


def test_check_names_the_failure(box):
    command = ("--", "sh", "-c", f"{FAILURES} one malloc; exit 3")
    assert "status 3, after an allocation failed in ask" in refusal(box, "--max", "peak-bytes=1GiB", *command)


def test_a_killed_process_has_no_leak_total(box):
    box.analyzer("run", "--for", "memory", "-o", "out.json", "--", "sh", "-c", f"exec {FAILURES} killed", status=-9)
    report = box.report("out.json")
    for figures in (report["totals"], report["sites"], *(process["totals"] for process in report["processes"])):
        assert not {"leak-bytes", "leak-count", "leak-root-bytes", "retained-bytes"} & set(figures)
    assert "leaked unknown" in " ".join(box.analyzer("out.json").stdout.split())
    leaking = box.profile(GROWING, "leak", EVENTS="+leaks").output
    assert "leak-bytes" not in json.loads(box.analyzer("diff", "--json", leaking, "out.json").stdout)["totals"]


@pytest.mark.parametrize("word, total", [("leak", 640), ("", None)])
def test_a_tree_that_was_scanned_in_part(box, word, total):
    box.analyzer("run", "--for", "memory", "-o", "out/", "--", "sh", "-c", f"{GROWING} {word}; {FAILURES} killed; true")
    report = box.report("out")
    assert report["totals"].get("leak-bytes") == total
    assert ("leak-bytes" in report["lower_bounds"]) == bool(total)
    text = " ".join(box.analyzer("out").stdout.split())
    assert f"{'or more' if total else 'leaked unknown'} not measured in 1 of the" in text


def test_a_heap_that_was_not_seen_has_no_total(box):
    run = box.profile(GROWING, preload=("libjemalloc.so.2", LIBRARY))
    assert not {"peak-bytes", "alloc-bytes", "live-bytes"} & set(run.report()["totals"])
    assert "heap unknown not measured" in " ".join(box.analyzer(run.output).stdout.split())


def test_a_limit_that_was_broken_before_the_command_died(box):
    limits = ("--max", "peak-bytes=10MiB", "--max", "live-bytes=10MiB", "--max", "alloc-count=1000")
    for source in (("--keep", "out", "--", FAILURES, "killed"), ("out",)):
        verdict = check(box, *limits, *source, status=1)
        assert [entry["result"] for entry in verdict["checks"]] == ["failed", "cannot-judge", "cannot-judge"]
        assert verdict.culprits("peak-bytes") == ["killed"] and "killed by" in " ".join(verdict["warnings"])
    assert "killed by" in refusal(box, "--max", "live-bytes=10MiB", "--", FAILURES, "killed")
    assert "killed by" in refusal(box, "--save-baseline", "memory.json", "--", FAILURES, "killed")

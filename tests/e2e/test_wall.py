"""The wall event gives all of each thread's lifetime a stack."""
import time

import pytest
from harness import ANALYZER, MS, read_profile, tool
from moments import MOMENTS, start_redis

RUN = (ANALYZER, "run", "--events", "+wall", "-o", "out.json", "--")
OPENMP = """
#include <omp.h>
__attribute__((noipa)) static void relax(int step) {
#pragma omp parallel for num_threads(2) schedule(static)
    for (int row = 0; row < 2; row++)
        for (double end = omp_get_wtime() + (row + step) % 2 * 0.25; omp_get_wtime() < end;)
            for (volatile long i = 0; i < 1000000; i++) {}
    __asm__ volatile("");
}
int main(void) { for (int step = 0; step < 4; step++) relax(step); }
"""
CGO = """package main
// #include <unistd.h>
import "C"
import "time"
func main() {
    go func() { for end := time.Now().Add(700 * time.Millisecond); time.Now().Before(end); {} }()
    C.usleep(400000)
    time.Sleep(800 * time.Millisecond)
}
"""


def explained(box):
    """Holds each thread that lived long enough to be sampled to the promise, and returns the stacks."""
    wall = box.folded("out.json", "wall", "--per-thread")
    threads = [thread for thread in box.report("out.json")["threads"] if thread["lifetime_ns"] > 400 * MS]
    for thread in threads:
        stacks = wall.under(f"{thread['name']}/{thread['tid']}")
        assert stacks.total() * 1000 == pytest.approx(thread["lifetime_ns"], rel=0.03)
        bare = sum(value for stack, value in stacks.items() if len(stack) == 2)
        assert bare < 0.05 * stacks.total(), stacks
    assert threads
    return wall


@pytest.mark.parametrize("flags", [("-O2",), ("-O0",), ("-O2", "-fno-omit-frame-pointer")], ids=" ".join)
def test_system_calls_faults_and_the_run_queue(box, flags):
    run = box.run(*RUN, box.compile("moments.c", *flags), "unwrapped")
    wall = explained(box)
    # The time since the last sample goes to the call that the next one finds, and the sampler may be held up.
    futex, ppoll, usleep = (wall.total("start_thread", "sleep_unseen", call) for call in ("futex", "ppoll", "usleep"))
    assert min(futex, ppoll) > 600_000 and futex + ppoll > 1_500_000 and usleep >= 200_000
    assert wall.total("start_thread", "touch_page", "page fault") > 900_000
    queued = wall.total("compute", "[run queue]")
    assert queued > 2_000_000 and wall.total("compute") - queued == pytest.approx(1_200_000, rel=0.05)
    (process,) = read_profile(box.path / "out.json")
    busy = [thread for thread in process["threads"] if thread["name"] == "busy"]
    middle_ns = min(thread["start_ns"] + thread["lifetime_ns"] * 3 // 4 for thread in busy)
    early_ns = sum(max(middle_ns - thread["start_ns"], 0) for thread in busy)
    early = box.folded("out.json", "wall", "--to", f"{middle_ns}ns")
    assert early.total("compute") * 1000 == pytest.approx(early_ns, rel=0.1)
    over_ns = int(run.stdout.split()[1]) - process["start_monotonic_ns"]
    late = box.folded("out.json", "wall", "--from", f"{over_ns + 300 * MS}ns", "--thread", "raw")
    assert late.total("futex") == 0 < late.total("usleep")


def test_dead_frames_and_an_ended_first_thread(box):
    box.run(*RUN, box.compile("moments.c", "-O0"), "main_leaves")
    wall = explained(box)
    assert wall.total("start_thread", "outlive_main", "sleep_over_litter", "ppoll") > 500_000
    assert wall.total("litter") == 0


def test_without_run_the_report_says_what_is_missing(box):
    report = box.profile(MOMENTS, "main_leaves", EVENTS="+wall").report()
    assert any("[not sampled]; the wall event needs analyzer run" in warning for warning in report["warnings"])
    texts = [finding["text"] for finding in box.profile(MOMENTS, "main_leaves").report()["findings"]]
    assert any("analyzer run --for latency" in text for text in texts)


def test_openmp(box):
    (box.path / "uneven.c").write_text(OPENMP)
    box.run(*RUN, box.compile(box.path / "uneven.c", "-O2", "-fopenmp"), env={"OMP_WAIT_POLICY": "passive"})
    wall = explained(box)
    assert wall.total("main", "relax", "futex") > 0.15 * wall.total()
    main = min(thread["tid"] for thread in box.report("out.json")["threads"])
    findings = box.report("out.json", "--thread", main)["findings"]
    (finding,) = [finding for finding in findings if finding["kind"] == "unexplained"]
    assert "in futex" in finding["text"] and finding["function"].startswith(("relax", "gomp_", "futex_wait"))


@pytest.mark.slow
def test_cgo(box):
    (box.path / "main.go").write_text(CGO)
    box.run(tool("go"), "build", "-o", "mixed", "main.go", env={"GOCACHE": box.path / "cache"})
    box.run(*RUN, "./mixed")
    wall = explained(box)
    assert wall.total("runtime.notesleep", "futex") > 500_000 and wall.total("usleep") >= 400_000


def test_redis(box):
    server, address = start_redis(box, box.start, *RUN)
    box.run(tool("redis-benchmark"), *address, "-q", "-t", "set,get", "-n", 30000)
    time.sleep(0.4)
    server.stop(status=0)
    assert explained(box).total("main") > 400_000


@pytest.mark.slow
def test_rocksdb(box):
    box.run(*RUN, tool("db_bench"), "--benchmarks=fillrandom,readwhilewriting", "--threads=4", "--duration=1",
            "--db=db")
    explained(box)

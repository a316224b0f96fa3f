"""Programs that cannot load the library run without it and are reported. Those that end in their own way are seen."""
import os
import shutil

import pytest

from harness import BUILD, LIBRARY, PYTHON, program, tool

PROCESSES = program("processes")
HELLO = """
#include <stdio.h>
#include <stdlib.h>
int main(void) { printf("%s %s\\n", getenv("LD_PRELOAD") ?: "-", getenv("KEPT") ?: "-"); }
"""
CGO = """
package main

// #include <stdlib.h>
// void *volatile last;
// void lose(void) { for (int i = 0; i < 10; i++) last = malloc(5000); last = 0; }
// void keep(void) { last = malloc(123); }
// void go_deep_in_a_thread(void);
import "C"
import ("fmt"; "os"; "runtime"; "time")

func crash() {
    defer func() { fmt.Println(recover() != nil) }()
    var nowhere *int
    fmt.Println(*nowhere)
}

func main() {
    C.lose()
    if len(os.Args) == 1 {
        return
    }
    C.keep()
    for i := 0; i < 4; i++ {
        go func() { for {} }() // only a signal stops these
    }
    for end := time.Now().Add(300 * time.Millisecond); time.Now().Before(end); {
        runtime.GC()
    }
    crash()
    C.go_deep_in_a_thread()
    os.Exit(7)
}
"""
# A signal that Go handles, on a thread of C's, far below the part of its stack that Go has guessed at.
CALLBACK = """
package main

// void raise_deep(void);
import "C"

//export callback
func callback() { C.raise_deep() }
"""
DEEP = """
#include <pthread.h>
#include <signal.h>
void callback(void);
void raise_deep(void) { volatile char deep[200000]; deep[0] = 0; raise(SIGCHLD); deep[1] = deep[0]; }
static void *call_go(void *unused) { callback(); return unused; }
void go_deep_in_a_thread(void) { pthread_t t; pthread_create(&t, 0, call_go, 0); pthread_join(t, 0); }
"""


@pytest.fixture(scope="module")
def foreign(module_box):
    """By the cause that a profile gives."""
    module_box.run(tool("musl-gcc"), "-xc", "-", "-o", "for-musl", input=HELLO)
    return {"other-libc": module_box.path / "for-musl",
            "other-cpu": shutil.copy("/lib32/libc.so.6", module_box.path / "for-i386")}  # it prints its version


def unprofiled(run):
    return [(os.path.basename(row["program"]), row["cause"], row["count"])
            for process in run.processes for row in process["unprofiled"]]


@pytest.mark.parametrize("cause", ["other-libc", "other-cpu"])
@pytest.mark.parametrize("starter", [
    ["bash", "-c", '"$0"; true'], ["dash", "-c", '"$0"; true'], ["env"], ["xargs"],
    [PYTHON, "-c", "import subprocess, sys; subprocess.run(sys.argv[1], check=True)"],
    [PYTHON, "-c", "import os, sys; os.waitpid(os.posix_spawn(sys.argv[1], ['x'], os.environ), 0)"],
    [PYTHON, "-c", "import os, sys; os.system(sys.argv[1])"],
], ids=["bash", "dash", "env", "xargs", "subprocess", "posix_spawn", "system"])
def test_child_runs_and_is_reported(box, foreign, starter, cause):
    run = box.compare(*starter, foreign[cause], env={"KEPT": "kept"}, input="")
    assert run.stdout and run.stderr == ""
    assert unprofiled(run) == [(os.path.basename(foreign[cause]), cause, 1)]
    assert any(f"{foreign[cause]} (started 1 time): not profiled" in warning for warning in run.report()["warnings"])


@pytest.mark.parametrize("script", [
    "os.execvp('for-musl', ['x'])",
    "os.execve(os.open(shutil.which('for-musl'), os.O_RDONLY), ['x'], os.environ)",
    "os.waitpid(os.posix_spawnp('for-musl', ['x'], os.environ), 0)",
    "os.execv('script', ['x'])",
], ids=["by-path", "by-descriptor", "spawnp", "interpreter"])
def test_every_way_to_name_the_program(box, foreign, script):
    (box.path / "script").write_text(f"#! {foreign['other-libc']} -x\n")
    (box.path / "script").chmod(0o755)
    run = box.compare(PYTHON, "-c", f"import os, shutil; {script}",
                      env={"PATH": f"/nowhere:{foreign['other-libc'].parent}"})
    assert run.stdout == "- -\n" and [row[1:] for row in unprofiled(run)] == [("other-libc", 1)]


def test_the_user_s_own_preloads_stay(box, foreign):
    box.run(tool("musl-gcc"), "-shared", "-xc", "-", "-o", "theirs.so", input="int unused;")
    theirs = box.path / "theirs.so"
    script = f"import os; os.execve('{foreign['other-libc']}', ['x'], dict(LD_PRELOAD='{LIBRARY} {theirs}:{LIBRARY}'))"
    assert box.profile(PYTHON, "-c", script).stdout == f"{theirs} -\n"


def test_children_run_when_they_are_left_out_too(box, foreign):
    run = box.compare("sh", "-c", f"sh -c '{foreign['other-libc']}; true'; true", CHILDREN=0)
    assert run.stdout == "- -\n" and not unprofiled(run)


def test_a_program_that_did_not_start_is_not_counted(box, foreign):
    shutil.copyfile(foreign["other-libc"], box.path / "not-executable")
    assert not unprofiled(box.compare("dash", "-c", "./not-executable; true"))


def test_run_and_check(box, foreign):
    run = box.analyzer("run", "--", foreign["other-libc"])
    assert run.stdout == "- -\n" and "is built for another C library" in run.stderr
    command = ("--max", "peak-bytes=1GiB", "--", "sh", "-c", f"{foreign['other-libc']}; true")
    assert "for-musl was not profiled" in box.analyzer("check", *command, status=2).stderr
    box.analyzer("check", "--allow-partial", *command)


def test_a_clone_child_that_returns_has_exited(box):
    _, child = box.compare(PROCESSES, "by_returning_clone").processes
    assert child["ending"] == {"kind": "exit", "status": 0} and not list(box.ledgers.iterdir())
    box.analyzer("check", "--max", "leak-bytes=2077", "--", PROCESSES, "by_returning_clone")


@pytest.fixture(scope="module")
def cgo(module_box):
    for name, text in {"main.go": CGO, "callback.go": CALLBACK, "deep.c": DEEP, "go.mod": "module cgo\n"}.items():
        (module_box.path / name).write_text(text)
    module_box.run(tool("go"), "build", timeout=600,
                   env={"HOME": module_box.path, "GOCACHE": BUILD / "go-cache", "CGO_ENABLED": 1})
    return module_box.path / "cgo"


@pytest.mark.slow
def test_a_cgo_program_is_scanned_as_it_exits(box, cgo):
    assert "actual 50,000" in box.analyzer("check", "--max", "leak-bytes=0", "--", cgo, status=1).stdout


@pytest.mark.slow
@pytest.mark.concurrent
@pytest.mark.parametrize("events", [None, "+cpu,+leaks"])
def test_a_busy_cgo_program_keeps_its_signals_and_its_status(box, cgo, events):
    run = box.compare(cgo, "busy", status=7, EVENTS=events, CPU_HZ=1000)
    assert run.stdout == "true\n" and run.process["ending"].items() >= {"kind": "exit", "status": 7}.items()
    assert run.folded("live-bytes").total("keep") == 123 and not list(box.ledgers.iterdir())


def test_any_other_inline_exit_is_not_called_a_kill(box):
    run = box.compare(program("watched"), "exits_unseen", status=7)
    assert any("an inline exit system call" in warning for warning in run.report()["warnings"])

"""`analyzer check` judges ordinary commands with no flags."""
import json
import shutil

import pytest
from checking import GROWING, check, refusal, save_baseline, write_json
from harness import ANALYZER, PYTHON, program, tool

ROOMY = ("--max", "peak-bytes=1GiB")
NO_LEAKS = ("--max", "leak-bytes=0")


def test_a_helper_that_ends_after_the_command_is_judged(box):
    verdict = check(box, "--max", "peak-bytes=10MiB", "--", program("failures"), "helper", status=1)
    assert verdict.culprits("peak-bytes") == ["helper"]
    check(box, *NO_LEAKS, "--", "sh", "-c", f"{GROWING} leak &", status=1)


def test_pythons_resource_tracker(box):
    check(box, *ROOMY, "--", PYTHON, "-c", "import multiprocessing; multiprocessing.get_context('spawn').Lock()")


def test_an_orphan_is_reaped_while_the_command_runs(box):
    check(box, *ROOMY, "--", "sh", "-c", "pid=$(true & echo $!); while kill -0 $pid; do :; done")


def test_an_orphans_signal_to_its_parent_does_not_reach_the_command(box):
    """The analyzer takes the lower signal first, so the second arrives only after the orphan's would have."""
    (box.path / "main.py").write_text("""
import os, signal, subprocess, sys
analyzer, (out, into) = os.getppid(), os.pipe()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
if os.fork() == 0:
    if os.fork() == 0:
        os.close(into)
        os.read(out, 1)
        os.kill(os.getppid(), signal.SIGUSR1)
        subprocess.run([sys.executable, "-Sc", f"import os; os.kill({analyzer}, {signal.SIGUSR2:d})"])
        os.read(out, 1)
    os._exit(0)
os.wait()
os.write(into, b".")
signal.sigwait([signal.SIGUSR2])
""")
    check(box, *ROOMY, "--", PYTHON, "-S", "main.py")


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_a_sanitizers_leak_check_is_no_unseen_child(box, sanitizer):
    built = box.compile("growing.c", f"-fsanitize={sanitizer}")
    check(box, *ROOMY, "--", "sh", "-c", f"{built}; true")
    check(box, "--max", "peak-bytes=1KiB", "--", built, status=1)


def test_make_test_is_judged_without_its_tools(box):
    (box.path / "Makefile").write_text(f"test:\n\tgcc -x c -c /dev/null -o empty.o\n\t{GROWING} $(WORD)\n"
                                       "check:\n\t./cc leak\ntests:\n")
    make = ("--", tool("make"), "-s")
    assert "Left out as build tools: make, gcc" in " ".join(check(box, *NO_LEAKS, *make, "test")["warnings"])
    assert check(box, *NO_LEAKS, *make, "test", "WORD=leak", status=1).named("leak-bytes")["actual"] == 640
    assert "no test ran" in refusal(box, *NO_LEAKS, *make, "tests")
    shutil.copy(GROWING, box.path / "cc")
    assert check(box, *NO_LEAKS, *make, "check", status=1).named("leak-bytes")["actual"] == 640
    assert list(save_baseline(box, *make, "check")["programs"]) == ["cc"]
    assert list(save_baseline(box, "--process", ".", *make, "check")["programs"]) == ["cc", "make"]
    assert check(box, "--baseline", "memory.json", "--tolerance", "50%", *make, "check").named("peak-bytes of make")


@pytest.mark.slow
def test_cargo_test(box):
    def write_crate(version, body=""):
        (box.path / "Cargo.toml").write_text(f'[package]\nname="demo"\nversion="{version}"\nedition="2021"\n')
        (box.path / "src/lib.rs").write_text(f"#[test] fn fills() {{ {body} }}")

    (box.path / "src").mkdir()
    (box.path / "src/main.rs").write_text("fn main() {} #[test] fn more() { assert!(vec![1u8; 999999][9] == 1); }")
    cargo = (tool("cargo"), "test", "-q", "--offline")
    runner = "target.'cfg(unix)'.runner='" + str(ANALYZER) + " check {} --'"
    write_crate("0.1.0")
    box.run(*cargo, "--config", runner.format("--save-baseline memory.json --test %c"), "--tests")
    assert set(json.loads((box.path / "memory.json").read_text())["tests"]) == {
        "demo:src/lib.rs --quiet", "demo:src/main.rs --quiet"}
    write_crate("0.1.1")
    box.run(*cargo, "--config", runner.format("--baseline memory.json"), "--tests")
    check(box, *NO_LEAKS, "--", *cargo)
    write_crate("0.1.1", "for _ in 0..9 { std::mem::forget(vec![1u8; 999]); }")
    assert check(box, *NO_LEAKS, "--", *cargo, status=1).culprits("leak-bytes") == ["demo::fills"]


def test_a_baseline_that_has_cargos_hashes_is_still_judged(box):
    name = "demo-0123456789abcdef"
    shutil.copy(GROWING, box.path / name)
    saved = save_baseline(box, "--test", "%c", "--", f"./{name}")
    section = saved["tests"].pop("demo")
    saved["tests"][name] = section | {"programs": {name: section["programs"]["demo"]}}
    write_json(box, "memory.json", saved)
    check(box, "--baseline", "memory.json", "--", f"./{name}")
    check(box, "--baseline", "memory.json", "--test", "%c", "--", f"./{name}", "leak", status=2)
    check(box, "--baseline", "memory.json", "--test", name, "--", f"./{name}", "leak", status=1)

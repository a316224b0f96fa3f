"""Compares a program's outcomes with and without libprof."""
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from modes import NATIVE
from runs import Run
from suite import PASSED

MAX_ATTEMPTS = 4
EXCEPTIONS = tomllib.loads(Path(__file__).with_name("exceptions.toml").read_text()).get("exception", [])


@dataclass
class Verdict:
    compared: int = 0
    passed_natively: int = 0
    # Each of these lists has a line for each test.
    different: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    excepted: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    called: set[str] = field(default_factory=set)


def is_excepted(test: str, mode: str) -> bool:
    return any(fnmatchcase(test, pattern) and mode in entry.get("modes", [mode])
               for entry in EXCEPTIONS for pattern in entry["tests"])


def history(runs: list[Run], test: str) -> list[str]:
    return [run.outcomes.get(test, "not run") for run in runs]


def count_passed(run: Run) -> int:
    return list(run.outcomes.values()).count(PASSED)


def compare(name: str, mode: str, get: Callable[[str, int], Run], must_pass: bool = False) -> Verdict:
    """`get` gives the run of a mode and an attempt. A test differs if the two sides never have an outcome in common."""
    native = [get(NATIVE, 1)]
    if must_pass and count_passed(native[0]) < len(native[0].outcomes):
        return Verdict(different=[f"{name}: fails without libprof"])
    if not native[0].started:
        return Verdict(left_out=[f"{name}: does not start without libprof"])
    if native[0].timed_out:
        return Verdict(left_out=[f"{name}: runs out of time without libprof"])

    profiled = [get(mode, 1)]
    tests = sorted(native[0].outcomes | profiled[0].outcomes)
    suspects = [test for test in tests if history(native, test) != history(profiled, test)]
    excepted = [test for test in suspects if is_excepted(f"{name} {test}", mode)]
    suspects = different = [test for test in suspects if test not in excepted]
    while different and len(native) < MAX_ATTEMPTS:
        native.append(get(NATIVE, len(native) + 1))
        profiled.append(get(mode, len(profiled) + 1))
        different = [test for test in different if set(history(native, test)).isdisjoint(history(profiled, test))]

    def describe(chosen: list[str]) -> list[str]:
        return [f"{name} {test}: natively {', '.join(history(native, test))}; "
                f"under libprof {', '.join(history(profiled, test))}" for test in chosen]

    unproven = [] if all(run.was_profiled or run.timed_out for run in profiled) else [f"{name}: no profile was written"]
    return Verdict(len(tests), max(map(count_passed, native)), describe(different) + unproven,
                   describe([test for test in suspects if test not in different]), describe(excepted),
                   called=set(profiled[0].called))

"""The analyzer's tests again, with the analyzer built under ASan and UBSan."""
import os
import sys

import pytest
import variants
from harness import BUILD, ROOT

pytestmark = pytest.mark.slow

FILES = ["report", "report_input", "findings", "lock_order", "diff", "exports", "svg", "names", "jit", "recovery",
         "ledger_safety", "check_limits", "check_baseline", "check_doubts", "suppressions", "timeline", "counters",
         "samples", "stretch", "wall", "blocks", "retention", "serve", "debug_formats", "corpus",
         "findings_stored", "name_list", "parts", "peaks"]


@pytest.fixture(scope="module")
def build(module_box):
    folder = variants.sanitized(module_box, "analyzer/analyzer")
    # `run` looks for the libraries beside its own folder.
    for library in (BUILD / "preload").rglob("*.so*"):
        twin = folder / library.relative_to(BUILD)
        if library.is_file() and not os.path.lexists(twin):
            twin.parent.mkdir(parents=True, exist_ok=True)
            twin.symlink_to(library)
    return folder


@pytest.mark.parametrize("name", FILES)
def test_file(box, build, name):
    env = {**os.environ, "LIBPROF_BUILD": BUILD, "LIBPROF_ANALYZER": build / "analyzer/analyzer",
           "ASAN_OPTIONS": "exitcode=77", "UBSAN_OPTIONS": "exitcode=77:print_stacktrace=1"}
    variants.step(box, sys.executable, "-m", "pytest", "-q", "-x", f"--basetemp={box.path}/t",
                  f"tests/e2e/test_{name}.py", cwd=ROOT, env=env)


def test_unit_tests(box):
    names = [f"analyzer-{path.stem}" for path in (ROOT / "tests/unit/analyzer").glob("*.c") if path.stem != "scene"]
    folder = variants.sanitized(box, "analyzer/analyzer")
    assert f"Ok: {len(names)} " in " ".join(variants.step(box, "meson", "test", "-C", folder, *names).stdout.split())

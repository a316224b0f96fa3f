"""Lost bytes in real programs, with valgrind's memcheck as the second opinion."""
import re

import pytest

from harness import PYTHON, ROOT, WORKLOADS, tool

pytestmark = pytest.mark.slow

TEXT = WORKLOADS / "objects.py"
PROGRAMS = {
    "sqlite3": [":memory:", "create table t(a); insert into t values (1), (2); select sum(a) from t"],
    "git": ["diff", "--no-index", "--stat", TEXT, TEXT],
    "bash": ["-c", "declare -A seen; for i in {1..100}; do seen[$i]=x; done; echo ${#seen[@]}"],
    "perl": ["-e", "my %h = map { $_ => [$_] } 1 .. 1000; print scalar(keys %h)"],
    PYTHON: ["-S", "-c", "print(len({str(i): i for i in range(1000)}))"],
    "sort": [TEXT],
    "tar": ["-cf", "out.tar", "-C", ROOT, "examples"],
    "make": ["-n", "-f", "/dev/null", TEXT],
    "objdump": ["-h", "/bin/true"],
    "find": [ROOT / "examples", "-name", "*.c"],
    "sed": ["s/[a-z]*/x/", TEXT],
    "as": ["-o", "out.o", "/dev/null"],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_lost_bytes_are_memchecks(box, name):
    command = [tool(name), *PROGRAMS[name]]
    env = {"PERL_HASH_SEED": 1, "PYTHONHASHSEED": 1}
    summary = box.run(tool("valgrind"), "--run-libc-freeres=no", "--run-cxx-freeres=no", "--undef-value-errors=no",
                      "--read-inline-info=no", *command, env=env).stderr.replace(",", "")
    assert "HEAP SUMMARY" in summary
    theirs = [sum(map(int, re.findall(rf"{way} lost: (\d+) bytes", summary))) for way in ("definitely", "indirectly")]
    run = box.compare(*command, EVENTS="+retention", env=env)
    assert run.process["leak_scan"]["status"] == "done"
    sites = run.report("--top", 1000)["sites"]["leak-root-bytes"]
    assert [sum(site[f"{way}_bytes"] for site in sites) for way in ("direct", "indirect")] == theirs

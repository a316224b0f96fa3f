"""The recipes of docs/ci.md, run as they are printed there."""
import os
import re
import textwrap

import pytest
from checking import GROWING, check, save_baseline
from harness import ANALYZER, ROOT, SOURCES, tool

PAGE = (ROOT / "docs/ci.md").read_text()
ENV = {"PATH": f"{ANALYZER.parent}:{os.environ['PATH']}", "CFLAGS": f"-g -D_GNU_SOURCE -fno-builtin -I{SOURCES}"}


def blocks(heading):
    """The code blocks of one section."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", PAGE, re.M | re.S)[1]
    return re.findall(r"^```\w*\n(.*?)^```$", section, re.M | re.S)


def write_program(box, *words):
    """growing.c, as if it were always given these words."""
    test = " || ".join(f'!strcmp(word, "{word}")' for word in words) or "0"
    source = (SOURCES / "growing.c").read_text()
    (box.path / "app.c").write_text(source.replace("*word) {\n", f"*word) {{\n    if ({test})\n        return true;\n"))


def shell(box, line, passes=True, **env):
    run = box.run("sh", "-ec", line, status=None, env=ENV | env)
    assert (run.status == 0) == passes, run.stdout + run.stderr
    return run.stdout


@pytest.mark.slow
@pytest.mark.parametrize("heading, file, start, setup, build", [
    ("meson test", "meson.build", "project('app', 'c')\napp = executable('app', 'app.c')\ntest('app', app)\n",
     "meson setup build", "meson compile -C build"),
    ("ctest", "CMakeLists.txt",
     "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nenable_testing()\nadd_executable(app app.c)\n"
     "add_test(NAME app COMMAND app)\n", "cmake -B build -G Ninja", "cmake --build build"),
], ids=["meson", "ctest"])
def test_build_system(box, heading, file, start, setup, build):
    tool(setup.split()[0])
    recipe, commands = blocks(heading)
    save, compare, leaks = commands.splitlines()
    (box.path / file).write_text(start + recipe)
    write_program(box)
    shell(box, f"{setup}; {build}")
    assert "there is no baseline" in shell(box, compare, passes=False)
    for line in (save, compare, leaks):
        shell(box, line)
    write_program(box, "index", "leak")
    shell(box, build)
    assert "build_index (app.c:" in shell(box, compare, passes=False)
    assert "lose_blocks (app.c:" in shell(box, leaks, passes=False)


def test_hosted_ci(box):
    (workflow,) = blocks("A hosted CI")
    script = textwrap.dedent(re.search(r"run: \|\n((?:    .*\n)+)", workflow)[1])
    (box.path / "build").mkdir()
    write_program(box)
    app = box.compile(box.path / "app.c", name="build/app")
    save_baseline(box, "--", app)
    for words, verdict in (((), "passed"), (("index",), "failed")):
        write_program(box, *words)
        box.compile(box.path / "app.c", name="build/app")
        shell(box, script, passes=not words, GITHUB_STEP_SUMMARY=f"{verdict}.md")
        assert (box.path / f"{verdict}.md").read_text().startswith(f"### Memory check {verdict}")


def test_the_budget_and_the_baseline_on_the_page_are_read(box):
    (box.path / "budget.json").write_text(blocks("Limits")[-1])
    verdict = check(box, "--budget", "budget.json", "--", GROWING, status=2)
    assert verdict.named("leak-bytes")["result"] == "passed" and all("no " in text for text in verdict["reasons"])
    (box.path / "memory.json").write_text(blocks("The baseline file")[0])
    assert "no baseline for growing" in check(box, "--baseline", "memory.json", "--", GROWING, status=2)["reasons"][0]

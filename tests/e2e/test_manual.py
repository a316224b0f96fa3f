"""The manual, the man pages and the completion agree with the programs, and the walk-throughs work as printed."""
import os
import re

import pytest
from harness import ANALYZER, ROOT, tool

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = ["report", "run", "attach", "save", "diff", "check", "top", "serve"]
PATH = {"PATH": f"{ANALYZER.parent}:{os.environ['PATH']}"}
WALKS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", (ROOT / "docs/walkthroughs.md").read_text(), re.M | re.S))


def options(box):
    helps = (box.analyzer(command, "--help").stdout for command in COMMANDS)
    return {option for text in helps for option in re.findall(r"^  (?:-\w, )?(--[a-z-]+)", text, re.M)}


def man_page(box, name):
    run = box.run(tool("man"), "--warnings", "--no-hyphenation", "--local-file", ROOT / "packaging" / name)
    assert run.stderr == ""
    return run.stdout


def test_every_option_is_in_the_manual_and_the_man_page(box):
    for text in ("".join(page.read_text() for page in PAGES), man_page(box, "analyzer.1")):
        assert options(box) - set(re.findall(r"--[a-z-]+", text)) == set()


@pytest.mark.parametrize("command, option", [("run", "--pid"), ("attach", "--process"), ("top", "--metric"),
                                             ("diff", "--pid"), ("check", "--metric"), ("serve", "--reverse")])
def test_help_leaves_out_what_does_not_apply(box, command, option):
    assert f"  {option}" not in box.analyzer(command, "--help").stdout.partition("Options:")[2].partition("\n\n")[0]


def test_the_man_page_has_the_manuals_variables(box):
    table = (ROOT / "docs/recording.md").read_text().partition("## Variables")[2].partition("\n## ")[0]
    assert set(re.findall(r"LIBPROF_\w+", man_page(box, "libprof.7"))) == set(re.findall(r"LIBPROF_\w+", table))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (path, anchor)


@pytest.mark.parametrize("line, expected", [
    ("analyzer ch", {"check"}),
    ("analyzer --spe", {"--speedscope"}),
    ("analyzer check --save", {"--save-baseline"}),
    ("analyzer --metric leak", {"leak-bytes", "leak-count", "leak-root-bytes"}),
    ("analyzer --histogram lock", {"lock-wait", "lock-hold"}),
    ("analyzer check --max peak", {"peak-bytes=", "peak-total-bytes=", "peak-rss-bytes=", "peak-pss-bytes="}),
    ("analyzer check --nam", {"--names"}),
    ("analyzer diff --html prof", {"prof.1.json"}),
    ("analyzer run -- sqlite3", {"sqlite3"}),
])
def test_completion(box, line, expected):
    (box.path / "prof.1.json").touch()
    script = f"""source /usr/share/bash-completion/bash_completion; source {ROOT}/packaging/analyzer.bash
        COMP_LINE=$1 COMP_POINT=${{#1}} COMP_WORDS=($1); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _analyzer; printf '%s\\n' "${{COMPREPLY[@]}}" """
    offered = set(box.run("bash", "-c", script, "bash", line, env=PATH).stdout.split())
    assert offered >= expected if " -- " in line else offered == expected


@pytest.mark.parametrize("title", WALKS)
def test_walk_through(box, title):
    """Runs the `$` lines in one shell. Each line printed below them must appear, with any figures in place of its."""
    (box.path / "examples").symlink_to(ROOT / "examples")
    lines = [line for block in re.findall(r"^```console\n(.*?)^```", WALKS[title], re.M | re.S)
             for line in block.splitlines()]
    script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
    printed = " ".join(box.run("bash", "-c", f"exec 2>&1\n{script}", env=PATH).stdout.split())
    expected = [" ".join(line.split()) for line in lines if not line.startswith("$ ") and line.strip(" .")]
    assert script and expected
    for line in expected:
        # Sizes, counts and line numbers are fixed. Times, shares and ids vary.
        varying = r"[\d.]+ (?:s|ms|us)\b|[\d.]+%|(?<=/)\d+|(?<=pid )\d+"
        pattern = r"[\d.<]+(?: ?(?:s|ms|us|%))?".join(map(re.escape, re.split(varying, line)))
        assert re.search(pattern, printed), f"{line!r} is not in: {printed}"

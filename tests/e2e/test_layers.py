"""The linter's check that includes run one way."""
import sys

import pytest
from harness import ROOT

pytestmark = pytest.mark.quick

CHECKER = ROOT / "scripts/check_layers.py"
LAYERS = "# Lowest first.\ncommon\n\n[library]\nlib/low\nlib/high\n\n[tool]\ntool\ntool/part\n"


def complaints(box, file, text, layers=LAYERS, status=1):
    for folder in ("common", "lib/low", "lib/high", "tool", "tool/part", "stray"):
        (box.path / folder).mkdir(parents=True)
        (box.path / folder / "a.h").touch()
    (box.path / "layers.txt").write_text(layers)
    (box.path / file).write_text(text)
    return box.run(sys.executable, CHECKER, "layers.txt", file, status=status).stderr.splitlines()


def test_lower_folders_and_headers_outside_the_tree_may_be_included(box):
    headers = ['"a.h"', '"lib/high/a.h"', '"lib/low/a.h"', '"common/a.h"', '"tool/generated.h"', "<sys/stat.h>"]
    assert complaints(box, "lib/high/a.c", "".join(f"#include {name}\n" for name in headers), status=0) == []


@pytest.mark.parametrize("folder, line, included", [
    ("lib/low", '#include "lib/high/a.h"', "lib/high"),
    ("lib/low", '#include "../high/a.h"', "lib/high"),
    ("lib/low", "#  include <lib/high/a.h>", "lib/high"),
    ("common", '#include "lib/low/a.h"', "lib/low"),
    ("tool", '#include "part/a.h"', "tool/part"),
    ("tool", '#include "lib/low/a.h"', "lib/low"),
    ("tool", '#include "stray/a.h"', "stray"),
])
def test_a_later_folder_or_another_program_s_may_not(box, folder, line, included):
    assert complaints(box, f"{folder}/a.c", f"\n{line}\n") == [
        f"{folder}/a.c:2: {folder} may not include {included}; see layers.txt"]


def test_every_folder_must_be_listed(box):
    assert complaints(box, "stray/a.c", "") == ["stray/a.c: stray is not listed in layers.txt"]


def test_a_folder_has_one_place(box):
    assert complaints(box, "tool/a.c", "", LAYERS + "tool\n") == ["layers.txt: tool is listed twice"]

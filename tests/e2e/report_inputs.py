"""Profiles of tests/programs/reports.c, for the tests of the page, the SVG and the exports."""
import json

from harness import SOURCES, program

HOSTILE_FUNCTION = "</script><img src=x onerror=alert(1)>]]>&amp;{{data}}"
HOSTILE_THREAD = "<img src=y onerror='alert(2)'>\"é"
NOT_IN_XML = "\uffff\x01"


def record_mixed(box, **options):
    return box.profile(program("reports"), "mixed", **options).output


def record_versions(box):
    return [box.profile(program("reports"), "version", is_new).output for is_new in (0, 1)]


def with_hostile_names(box, profile):
    """A saved copy in which the program, a function, a lock and a thread have names that look like markup."""
    path = box.path / "hostile.json"
    box.analyzer("save", "-o", path, profile)
    text = path.read_text()
    renamed = {"reports": HOSTILE_FUNCTION, "big_block": HOSTILE_FUNCTION, "sleep_holding_lock": HOSTILE_FUNCTION,
               "shared_lock": HOSTILE_FUNCTION, "helper": HOSTILE_THREAD + NOT_IN_XML}
    for name, hostile in renamed.items():
        assert json.dumps(name) in text
        text = text.replace(json.dumps(name), json.dumps(hostile))
    path.write_text(text)
    return path


def source_line(text):
    (number,) = [i for i, line in enumerate((SOURCES / "reports.c").read_text().splitlines(), 1) if text in line]
    return number


def make_page(box, *arguments, name="report.html"):
    box.analyzer(*arguments, "--html", "-o", box.path / name)
    return box.path / name

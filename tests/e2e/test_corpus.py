"""The first finding on each program of tests/corpus."""
import json
import re

import corpus
import pytest

# Their causes are counts or states, which no machine's speed changes.
LIVE = ["allocation_wrapper", "memory_lost_owner", "memory_retained"]


@pytest.mark.quick
@pytest.mark.parametrize("name", corpus.ENTRIES)
def test_stored(box, stored, name):
    report = box.report(stored(name))
    miss = corpus.judge(corpus.ENTRIES[name], report)
    if name in corpus.KNOWN_MISSES:
        assert miss, "it is no longer missed: take it out of KNOWN_MISSES, and raise the score in docs/testing.md"
        assert report["findings"][0]["kind"] == corpus.KNOWN_MISSES[name]
    else:
        assert miss is None, report["findings"][:1]


@pytest.mark.quick
def test_the_store_has_each_entry_and_nothing_of_the_machine_that_recorded_it(stored):
    assert {path.name for path in corpus.STORE.iterdir()} == {f"{name}.json.xz" for name in corpus.ENTRIES}
    for name in corpus.ENTRIES:
        text = stored(name).read_text()
        assert {process["host"] for process in json.loads(text)["processes"]} == {"corpus"}
        assert set(re.findall(r'"/(\w+)/', text)) <= {"bin", "lib", "lib64", "rustc", "tmp", "usr"}


@pytest.mark.parametrize("name", LIVE)
def test_live(tmp_path, name):
    entry = corpus.ENTRIES[name]
    assert corpus.judge(entry, corpus.report_on(corpus.run(entry, tmp_path))) is None

"""The known-answer tests again, on the aarch64 build under qemu-user."""
import pytest
import variants
from emulator import EmulatedBox

from test_heap import *
from test_locks import *
from test_stacks import *
from test_threads import *
from test_signals import *
from test_endings import *
from test_processes import *
from test_mappings import *
from test_loading import *
from test_waits import *


@pytest.fixture(scope="module")
def cross_build(module_box):
    return variants.aarch64(module_box)


@pytest.fixture
def box(tmp_path, cross_build):
    box = EmulatedBox(tmp_path)
    yield box
    box.close()

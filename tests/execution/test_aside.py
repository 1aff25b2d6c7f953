import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

from kgica_dask.execution.aside import Aside, has_spare_core
from kgica_dask.wording import command_line


def called(function, *args):
    with closing(Aside("pkgutil:resolve_name", function)) as aside:
        aside.call(*args)
        return aside.answer()


def test_the_answer_comes_from_another_process_which_words_it_as_its_caller_would():
    assert called("os:getppid") == psutil.Process().pid
    assert called("kgica_dask.wording:worded", "Try --folds 3.") == "Try folds=3."
    with command_line():
        assert called("kgica_dask.wording:worded", "Try --folds 3.") == "Try --folds 3."


@pytest.mark.parametrize(
    ("function", "argument"),
    [("builtins:int", "one"), ("os:_exit", 1), ("no_such:function", bytes(10**6))],
    ids=["raises", "dies", "never starts"],
)
def test_a_failure_gives_no_answer(function, argument):
    assert called(function, argument) is None


def test_the_process_ends_when_its_caller_is_killed():
    script = (
        "from kgica_dask.execution.aside import *; a = Aside('pkgutil:resolve_name', 'os:getpid'); print(); input()"
    )
    with subprocess.Popen([sys.executable, "-uc", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as caller:
        caller.stdout.readline()
        (child,) = psutil.Process(caller.pid).children()
        caller.kill()
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_one_worker_leaves_no_core_to_spare():
    assert not has_spare_core(1)

import os
import subprocess
import sys

import pytest

SOURCE = """
from kgica_dask.numeric.compiled import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), len(double.stats.cache_hits))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is named by XDG_CACHE_HOME only on Linux")
@pytest.mark.parametrize(("cache_home", "hits"), [("home", 1), ("__pycache__/home", 0)])
def test_an_install_that_cannot_be_written_to(tmp_path, cache_home, hits):
    (tmp_path / "module.py").write_text(SOURCE)
    # A file in the folder's place stops root too.
    (tmp_path / "__pycache__").touch()
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / cache_home), "NUMBA_CACHE_DIR": ""}
    runs = [subprocess.check_output([sys.executable, tmp_path / "module.py"], env=env, text=True) for _ in range(2)]
    assert runs == ["42 0\n", f"42 {hits}\n"]


def test_only_a_run_that_compiles_says_why_it_waits(tmp_path):
    (tmp_path / "module.py").write_text(
        "import logging, sys\nlogging.basicConfig(stream=sys.stdout, level=20)" + SOURCE
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [subprocess.check_output([sys.executable, tmp_path / "module.py"], env=env, text=True) for _ in range(2)]
    assert [run.count("Compiling numerical code") for run in runs] == [1, 0]


CALLER = """
from kgica_dask.numeric.compiled import kernel
from package.step import step

@kernel
def caller(x):
    return step(x)

print(caller(1), len(caller.stats.cache_hits))
"""
STEP = "from kgica_dask.numeric.compiled import inlined\n\n@inlined\ndef step(x):\n    return x + {}\n"


def test_the_cache_follows_the_called_code_and_the_processor(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/caller.py").write_text(CALLER)

    def run(addend, **variables):
        (tmp_path / "package/step.py").write_text(STEP.format(addend))
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        return subprocess.check_output(
            [sys.executable, "-Bc", "import package.caller"], cwd=tmp_path, env=env, text=True
        )

    assert [run(1), run(1), run(2)] == ["2 0\n", "2 1\n", "3 0\n"]
    # Two processors that share an index can number their compiled files alike, and then load each other's.
    indexes = set(tmp_path.rglob("*.nbi"))
    assert run(2, NUMBA_CPU_NAME="generic") == "3 0\n"
    assert len(set(tmp_path.rglob("*.nbi")) - indexes) == 1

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

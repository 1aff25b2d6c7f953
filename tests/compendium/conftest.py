import pytest

from kgica_dask import build_index
from kgica_dask.simulate.studies import simulate_studies

QUICK = {"restarts": 1, "max_clusters": 2}


@pytest.fixture(scope="session")
def quick():
    return QUICK


@pytest.fixture(scope="session")
def truth():
    """The known genes' module varies in study1 to study3, and not in study4."""
    return simulate_studies(4, 300, 16, n_modules=3, module_size=30, n_known=15, signal=1.0)


@pytest.fixture(scope="session")
def frames(truth):
    return {name: study.to_pandas() for name, study in truth}


@pytest.fixture(scope="session")
def folder(frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.tsv", sep="\t")
    return folder


@pytest.fixture(scope="session")
def stored(folder, tmp_path_factory):
    """The path of the folder's index. Copy it before changing it."""
    path = tmp_path_factory.mktemp("index") / "index.zarr"
    build_index(folder, path, **QUICK)
    return path

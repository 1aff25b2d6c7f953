"""Single cells. Expected values come from dense NumPy and pandas."""

import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from kgica_dask import InputError, import_expression, rank_genes, read_expression
from kgica_dask.execution.graph import Graph
from kgica_dask.expression import cells, sparse
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings
from kgica_dask.reading.files import read_annotations
from kgica_dask.simulate.cells import simulate_cells
from kgica_dask.study.profiles import make_profiles

anndata = pytest.importorskip("anndata")

MADE = simulate_cells(700, 400, density=0.15, n_programme=20, fold=8)
COUNTS = pd.DataFrame(MADE.counts.toarray().T, MADE.genes.index, MADE.cells.index)
COUNTS.iloc[:, 5] = 0
COUNTS.iloc[7] = (np.arange(700) < 2).astype(np.float32)


def as_anndata(counts=COUNTS, layout=scipy.sparse.csr_matrix):
    return anndata.AnnData(layout(counts.to_numpy(np.float32).T), MADE.cells.copy(), MADE.genes.copy())


def prepared(source, **options):
    return prepare_expression(source, InputSettings.parse(options))


def write_10x(folder, counts, prefix=""):
    folder.mkdir(exist_ok=True)
    with gzip.open(folder / f"{prefix}matrix.mtx.gz", "wb", 1) as file:
        scipy.io.mmwrite(file, scipy.sparse.coo_matrix(counts.to_numpy(int)))
    kinds = ["Antibody Capture" if gene.startswith("CD") else "Gene Expression" for gene in counts.index]
    (folder / f"{prefix}features.tsv").write_text(
        "".join(map("{0}\tS{0}\t{1}\n".format, counts.index, kinds, strict=True))
    )
    (folder / f"{prefix}barcodes.tsv").write_text("\n".join(counts.columns))
    return folder


def normalised(counts):
    counts = counts.loc[:, (counts > 0).sum() >= 4]
    return np.log2(1 + 1e4 * counts / counts.sum())[(counts > 0).sum(axis=1) >= 3]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(cells, "BLOCK_CELLS", 256)
    monkeypatch.setattr(sparse, "BLOCK_CELLS", 256)


@pytest.mark.parametrize("how", ["object", "csr", "csc", "dense", "zarr", "10x", "frame", "store", "read"])
def test_cells_are_filtered_and_normalised_from_any_source(tmp_path, how):
    source = tmp_path / "cells.h5ad"
    if how in ("csr", "csc", "dense"):
        as_anndata(layout=getattr(scipy.sparse, f"{how}_matrix", np.array)).write_h5ad(source)
    elif how == "zarr":
        as_anndata().write_zarr(source := tmp_path / "cells.zarr")
    elif how == "10x":
        source = write_10x(tmp_path, pd.concat([COUNTS, (COUNTS[:1] + 900).set_axis(["CD3"])]))
    elif how == "store":
        import_expression(as_anndata(), source := tmp_path / "store.zarr")
    else:
        source = {"object": as_anndata(), "frame": COUNTS, "read": read_expression(as_anndata())}[how]
    result, expected = prepared(source), normalised(COUNTS)
    assert result.scale == "cells"
    assert result.sparse is not None
    assert list(result.values["gene"].values) == list(expected.index)
    assert list(result.values["sample"].values) == list(expected.columns)
    np.testing.assert_allclose(result.values, expected, rtol=1e-6)
    np.testing.assert_allclose(result.rows(np.array([9, 2])), expected.iloc[[9, 2]], rtol=1e-6)
    if how == "read":
        np.testing.assert_array_equal(source, COUNTS)


def test_cells_are_chosen_before_they_are_read(tmp_path):
    counts = COUNTS.copy()
    counts.loc[:, MADE.cells["donor"] != "D1"] = np.inf
    as_anndata(counts).write_h5ad(path := tmp_path / "cells.h5ad")
    matrix = read_expression(path, keep_samples="donor=D1")
    np.testing.assert_array_equal(matrix, COUNTS.loc[:, MADE.cells["donor"] == "D1"])
    assert list(matrix["type"].values) == list(MADE.cells["type"][MADE.cells["donor"] == "D1"])
    with pytest.raises(InputError, match="infinite"):
        read_expression(path)


def test_logged_cells_stay_sparse_and_as_they_are():
    result = prepared(as_anndata(np.log1p(COUNTS * 1.37)))
    assert (result.scale, result.sparse is not None) == ("log", True)
    np.testing.assert_allclose(
        result.values, np.log1p(COUNTS * 1.37).loc[normalised(COUNTS).axes[0]].drop(columns="cell5"), rtol=1e-6
    )


def test_the_reduction_is_that_of_the_dense_matrix():
    result, dense = prepared(as_anndata()), normalised(COUNTS).to_numpy()
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(len(dense), 2)), rng.normal(size=(dense.shape[1], 2))
    dense = dense - left @ right.T
    profiles = make_profiles(result.sparse.less(left, right).label(result.values), 390, 0, Graph())
    centred = dense - dense.mean(axis=1, keepdims=True)
    assert profiles.x.dtype == np.float32
    np.testing.assert_allclose(profiles.level, dense.mean(axis=1), atol=1e-4)
    np.testing.assert_allclose(profiles.variance, dense.var(axis=1), rtol=1e-4)
    lengths = np.linalg.svd(centred, compute_uv=False)
    np.testing.assert_allclose(np.linalg.svd(profiles.x, compute_uv=False)[:100], lengths[:100], rtol=1e-3)
    np.testing.assert_allclose(profiles.over_samples(profiles.x), centred, atol=1e-2)


def test_changed_values_are_not_taken_for_the_sparse_ones():
    values = prepared(as_anndata()).values
    assert sparse.sparse_of(values.copy()) is not None
    for changed in (values + 1, values[:10], values.copy(data=values.data * 2)):
        assert sparse.sparse_of(changed) is None


def test_a_programme_is_found_with_no_dense_matrix(monkeypatch):
    dense = sparse.SparseMatrix.__getitem__

    def only_parts(matrix, key):
        part = dense(matrix, key)
        assert part.size <= 400 * 256
        return part

    monkeypatch.setattr(sparse.SparseMatrix, "__getitem__", only_parts)
    result = rank_genes(as_anndata(), MADE.programme[:8], folds=4, method="correlation", max_dimensions=20)
    top = result["gene"].values[np.argsort(result["rank"].values)[:40]]
    assert len(set(top) & set(MADE.programme[8:])) >= 10


@pytest.mark.parametrize("layout", [scipy.sparse.csr_matrix, np.array])
def test_pseudobulk_sums_cells_and_keeps_what_they_share(tmp_path, layout):
    data = as_anndata(layout=layout)
    data.obs["arm"] = np.where(data.obs["donor"] < "D4", "placebo", "drug")
    data.obs = data.obs.rename(columns={"donor": "sample"})
    data.write_h5ad(path := tmp_path / "cells.h5ad")
    expected = COUNTS.T.groupby(MADE.cells["donor"] + "_" + MADE.cells["type"]).sum().T
    matrix = read_expression(path, pseudobulk=["sample", "type"])
    names = list(matrix["sample"].values)
    assert len(names) >= 47
    np.testing.assert_array_equal(matrix, expected[names])
    arms = ["placebo" if name < "D4" else "drug" for name in names]
    assert list(matrix["arm"].values) == arms
    assert "active" not in matrix.coords
    assert list(read_annotations(str(path), names).set_index("sample").loc[names, "arm"]) == arms
    assert prepared(path, pseudobulk="sample").scale == "counts"


def test_pseudobulk_says_what_it_leaves_out():
    data = as_anndata()
    data.obs["donor"] = [None] * 3 + ["rare"] * 2 + list(data.obs["donor"][5:])
    notes = " ".join(read_expression(data, pseudobulk="donor").attrs["notes"])
    assert "Left out 3 cells that have no donor" in notes
    assert "under 10 cells: rare" in notes
    with pytest.raises(InputError, match="Choose from: donor, type"):
        read_expression(data, pseudobulk="patient")


def test_libraries_in_one_10x_folder(tmp_path):
    write_10x(tmp_path, COUNTS.iloc[:, :300], "GSM1_")
    write_10x(tmp_path, COUNTS.iloc[:, 300:], "GSM2_")
    matrix = read_expression(tmp_path, pseudobulk="library")
    np.testing.assert_array_equal(matrix.sel(sample="GSM2"), COUNTS.iloc[:, 300:].sum(axis=1))
    (tmp_path / "GSM2_barcodes.tsv").write_text("a\nb")
    with pytest.raises(InputError, match="barcodes number"):
        read_expression(tmp_path)

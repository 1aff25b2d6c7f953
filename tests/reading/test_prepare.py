"""Scale, filters, probes and order."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from kgica_dask import InputError, import_expression
from kgica_dask.expression import prepare
from kgica_dask.expression.scale import decide_scale, quantile_normalise
from kgica_dask.expression.settings import InputSettings

RNG = np.random.default_rng(1)
LEVELS = RNG.normal(0, 1, (2000, 1)) + RNG.normal(0, 0.2, (2000, 6))
COUNTS = RNG.poisson(2 ** (4 + 4 * LEVELS))


def frame(values, ids=None):
    return pd.DataFrame(values, ids or [f"g{at:04}" for at in range(len(values))]).add_prefix("s")


def prepared(source, id_map=None, **options):
    return prepare.prepare_expression(source, InputSettings.parse(options), id_map=id_map)


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        (COUNTS, "counts"),
        (COUNTS + (RNG.random(COUNTS.shape) < 0.2) * 0.37, "counts"),
        (COUNTS / COUNTS.sum(0) * 1e6, "abundance"),
        (2 ** (8 + 2 * LEVELS), "intensity"),
        (np.rint(2 ** (9 + LEVELS)), "intensity"),
        (np.rint(2 ** (8 + 2 * LEVELS)) - 100, "intensity"),
        (2 ** (1.5 * LEVELS), "ratio"),
        (2 ** (0.95 * LEVELS), "ratio"),
        (np.log10(2 ** np.abs(4 * LEVELS) + 1), "log"),
        (COUNTS / COUNTS.sum(0) * 1e3, "abundance"),
        (26 + 2.5 * LEVELS, "log"),
        (np.minimum(28 + 3 * LEVELS, 40), "log"),
        (8 + 2 * LEVELS, "log"),
        (np.log2(COUNTS + 1), "log"),
        (np.where(LEVELS > 3.3, 999, LEVELS), "log"),
        (2 ** (0.5 * LEVELS), "ratio"),
        (2 ** (0.1 * LEVELS), "ratio"),
        (2 ** (1.3 * LEVELS - 1), "ratio"),
        (np.log10(2 ** (3.5 + 2 * LEVELS) + 1), "log"),
        (np.rint(2 ** (22 + 2 * LEVELS)) * (LEVELS > -0.5), "intensity"),
        (2 ** (13 + 2.5 * LEVELS) * (LEVELS > -1), "intensity"),
        (np.rint(2 ** (22 + 2 * LEVELS)) * [1, 2, 3, 1, 1, 1], "intensity"),
        (RNG.poisson(2 ** (9 + 4 * LEVELS)), "counts"),
        (RNG.poisson(0.1 * 2 ** np.tile(LEVELS, 20)), "cells"),
    ],
)
def test_scale_is_recognised(values, scale):
    assert decide_scale(values) == scale


def test_intensities_are_logged_unless_told_otherwise():
    raw = frame(2 ** (10 + LEVELS))
    np.testing.assert_allclose(prepared(raw).values, 10 + LEVELS, rtol=1e-6)
    np.testing.assert_allclose(prepared(raw, scale="log").values, raw, rtol=1e-6)


@pytest.mark.parametrize("are_logged", [False, True])
def test_zeros_far_below_every_value_are_missing(are_logged):
    logs, seen = 22 + 2 * LEVELS, RNG.random(LEVELS.shape) < 0.6
    seen[:, 0] = True
    result = prepared(frame(np.where(seen, logs if are_logged else np.rint(2**logs), 0)))
    np.testing.assert_allclose(result.values, np.where(seen, logs, np.nan), rtol=1e-5)


def test_zeros_among_small_values_stay():
    assert not prepared(frame(np.log2(COUNTS + 1))).values.isnull().any()


@pytest.mark.filterwarnings("ignore:Left out tallies")
def test_counts_are_filtered_and_normalised():
    result = prepared(
        frame([[100, 200, 300], [0, 1, 0], [900, 1799, 2700], [500, 0, 9]], ["a", "b", "c", "__no_feature"])
    )
    assert list(result.values["gene"].values) == ["a", "c"]
    np.testing.assert_allclose(result.values[0], np.log2(1e5 + 1), rtol=1e-6)
    assert list(result.match_genes(["a", "b", "z"]).table["status"]) == ["matched", "filtered", "absent"]
    assert "Filtered from the matrix: b" in result.notes[-1]


def test_dominant_genes_do_not_shift_the_others():
    counts = RNG.integers(20, 200, (1000, 1)) * np.array([1, 3, 2])
    counts[:5, 2] *= 1000
    values = prepared(frame(counts)).values.values[5:]
    np.testing.assert_allclose(values, values[:, [0, 0, 0]], rtol=1e-6)


def test_probes_are_collapsed_or_grouped():
    matrix = frame(
        [[5.5, 6], [9.5, 8], [7.5, 7], [3.5, 4], [2.5, 2], [np.nan] * 2], ["p1", "p2", "p3", "p4", "p5", "p6"]
    )
    id_map = {"p1": "A", "p2": "A", "p3": "B", "p4": "A /// B", "p5": "B /// C"}
    collapsed = prepared(matrix, id_map)
    assert list(collapsed.values["gene"].values) == ["p2", "p3"]
    assert list(collapsed.values["symbol"].values) == ["A", "B"]
    assert [collapsed.index.match([name]).rows.tolist() for name in ("A", "p1", "B", "C")] == [[0], [0], [1], []]
    assert collapsed.groups.tolist() == [0, 1]
    assert prepared(matrix, id_map, probes="keep").match_genes(["A"]).rows.tolist() == [0, 1, 3]


@pytest.mark.parametrize("heading", ["Gene Symbol", "Description"])
@pytest.mark.filterwarnings("ignore:These columns")
def test_a_column_of_symbols_serves_as_a_map(heading):
    result = prepared(frame(LEVELS[:64]).assign(**{heading: ["A", "B", "C", "D"] + ["unknown"] * 60}))
    assert len(result.values) == 64
    assert result.match_genes(["c"]).rows.tolist() == [2]


@pytest.mark.parametrize("form", ["{}|7157", "{} (7157)", "ENSG00000141510.3_{}"])
def test_ids_that_hold_a_symbol(form):
    assert prepared(frame(LEVELS[:4], [*map(form.format, "ABCD")])).match_genes(["C"]).rows.tolist() == [2]


def test_numbered_copies_of_a_known_gene_are_known():
    result = prepared(frame(LEVELS[:5], ["AC1.1", "AC1.2", "TP53", "TP53.1", "TP53.2"]), probes="keep")
    assert result.match_genes(["TP53"]).rows.tolist() == [2, 3, 4]
    assert result.groups.tolist() == [0, 1, 2, 2, 2]
    mapped = prepared(frame(LEVELS[:3], ["Y1", "Y1.1", "Y2"]), {"Y1": "A", "Y2": "B"}, probes="keep")
    assert mapped.match_genes(["A"]).rows.tolist() == [0, 1]


def test_a_row_of_several_genes_is_known_if_one_is():
    assert prepared(frame(LEVELS[:3], ["A", "A;C", "B"]), probes="keep").match_genes(["A"]).rows.tolist() == [0, 1]


def test_dates_are_reported_and_not_merged():
    result = prepared(frame(LEVELS[:4], ["1-Mar", "1-Mar", "A", "A"]))
    assert list(result.values["gene"].values) == ["1-Mar", "1-Mar", "A"]
    assert any("dates" in note and "1-Mar" in note for note in result.notes)


@pytest.mark.parametrize("probes", ["collapse", "keep"])
def test_order_of_rows_does_not_matter(probes):
    matrix = frame(RNG.integers(-1, 2, (200, 3)) / 2, [f"g{at % 40}" for at in range(200)])
    xr.testing.assert_identical(
        *(prepared(each, probes=probes).values for each in (matrix, matrix.sample(frac=1, random_state=0)))
    )


def test_large_stores_stay_lazy_and_agree(tmp_path, monkeypatch):
    import_expression(frame(COUNTS, [f"g{at % 1500}" for at in range(2000)]), store := tmp_path / "m.zarr")
    eager = prepared(store, quantile=True)
    monkeypatch.setattr(prepare, "EAGER_CELLS", 100)
    lazy = prepared(store, quantile=True)
    assert lazy.values.chunks
    assert not eager.values.chunks
    xr.testing.assert_identical(lazy.values.compute(), eager.values)


def test_quantile_normalisation_by_hand():
    values = np.array([[5, 4, 3], [2, 1, 4], [3, 4, 6], [4, 2, 8]], np.float32)
    expected = np.array([[17, 15.5, 6], [6, 6, 9], [9, 15.5, 14], [14, 9, 17]]) / 3
    np.testing.assert_allclose(quantile_normalise(values), expected, rtol=1e-6)


def test_imputation_takes_the_nearest_genes():
    values = np.repeat([[1.5, 2.5, 3.5], [-4.5, -5.5, -9.5]], 11, axis=0)
    values[0, 2] = np.nan
    result = prepared(frame(values), impute=True)
    assert result.values[0, 2] == 3.5
    assert result.traits["missing cells"].tolist() == [1 / 3] + [0] * 21


def test_no_match_is_explained():
    result = prepared(frame(LEVELS))
    for names, message in ((["s1", "s2"], "transposed"), (["CLN2"], "g0000.*`id_map`"), ([], "empty")):
        with pytest.raises(InputError, match=message):
            result.match_genes(names)


def test_yeast_as_published_is_the_clean_yeast(data):
    clean = prepared(data / "yeast/spellman.tsv")
    published = prepared(data / "yeast/spellman_as_published.txt", data / "yeast/orf_symbols.tsv")
    xr.testing.assert_identical(published.values.drop_vars("symbol"), clean.values)
    assert published.groups.tolist() == clean.groups.tolist()
    by_symbol = published.match_genes(data / "yeast/known104_symbols.txt")
    assert by_symbol.rows.tolist() == clean.match_genes(data / "yeast/known104.txt").rows.tolist()

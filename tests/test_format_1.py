"""What format version 1 stored must open, whole, in every later release. Never regenerate format_1.zip."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kgica_dask import enrich_motifs, open_result, predict_diagnosis, read_expression, write_report


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), tmp_path)
    return tmp_path


def test_expression_store(stored):
    expected = pd.read_csv(stored / "expression.tsv", sep="\t", index_col=0)
    found = read_expression(stored / "expression.zarr")
    assert (list(found["gene"].values), list(found["sample"].values)) == (list(expected.index), list(expected.columns))
    np.testing.assert_array_equal(found, expected.to_numpy(np.float32))


def test_results_store(stored):
    result, table = open_result(stored / "rank"), pd.read_csv(stored / "rank/ranking.tsv", sep="\t")
    assert set(result.variables) == {path.name for path in (stored / "rank/results.zarr").iterdir() if path.is_dir()}
    np.testing.assert_allclose(result["score"].sel(gene=list(table["gene"])), table["score"], rtol=1e-6)
    assert result.attrs["summary"]["auc"] == json.loads((stored / "rank/summary.json").read_text())["auc"]
    assert result.attrs["summary"]["top_candidates"][0] in Path(write_report(stored / "rank")).read_text()


def test_motif_store(stored):
    # The first ten promoters have two perfect sites each, and every seventh promoter one more.
    result = enrich_motifs([f"G{number:05d}" for number in range(1, 11)], stored / "motifs.zarr", null="uniform")
    assert result["observed"].item() == pytest.approx(22)
    assert result["expected"].item() == pytest.approx((20 + 9) * 10 / 60)


def test_model(stored):
    called = predict_diagnosis(stored / "model.json", stored / "new_samples.tsv")["sample_called"]
    assert list(called.values) == ["normal"] * 3 + ["tumour"] * 3

import numpy as np
import pytest

from kgica_dask import InputError, rank_genes
from kgica_dask.simulate.expression import simulate_expression

PLANTED = simulate_expression(300, 8, n_modules=2, module_size=40, n_known=15, signal=3)
TABLE = PLANTED.expression.to_pandas()
QUICK = {"restarts": 2, "repeats": 1}


@pytest.mark.parametrize(
    ("table", "known", "options", "message"),
    [
        (TABLE, ["nothing"], {}, "None was found"),
        (TABLE.T, PLANTED.known, {}, "transposed"),
        (TABLE, list(TABLE.index), {}, "nothing to compare"),
        (TABLE, PLANTED.known, {"components": 8}, "8 samples allow at most 7"),
        (TABLE, PLANTED.known, {"test": PLANTED.known[:3]}, "would not be independent"),
        (TABLE, PLANTED.known, {"restart": 3}, "Did you mean: restarts"),
        (TABLE, PLANTED.known, {"folds": 1}, "'folds' is 1"),
        (TABLE, PLANTED.known, {"method": "edge"}, "need a sample sheet"),
        (TABLE.mul(TABLE.index != "G00001", axis=0), ["G00001"], {}, "No known gene varies"),
        (TABLE * 0 + 1.5, PLANTED.known, {}, "No gene varies"),
        (TABLE.replace(TABLE.iloc[3, 2], np.inf), PLANTED.known, {}, "(?i)infinit"),
    ],
)
def test_bad_input_names_the_cause(table, known, options, message):
    with pytest.raises(InputError, match=message):
        rank_genes(table, known, **options)


def test_the_command_exits_with_2_and_leaves_nothing(kgica, tmp_path):
    TABLE.astype(object).mask(TABLE.iloc[3, 2] == TABLE, "oops").to_csv(tmp_path / "matrix.csv")
    (tmp_path / "known.txt").write_text("\n".join(PLANTED.known))
    done = kgica("rank", "matrix.csv", "--known", "known.txt", "--out", "out", status=2, cwd=tmp_path)
    assert "oops" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("cluster_by", ["correlation", "euclidean"])
def test_gaps_constants_duplicates_and_tiny_clusters_just_work(cluster_by):
    table = TABLE.mask(np.random.default_rng(0).random(TABLE.shape) < 0.05)
    others = table.index.difference(PLANTED.modules[0])
    table.loc[others[:30]] = 7.3
    table.loc[others[30:60]] = table.loc[others[60]].to_numpy()
    table.loc[others[61]] = np.nan
    table.loc[others[62]] = [25, 0, 0, 0, 0, 0, 0, 1]
    result = rank_genes(table, PLANTED.known, clusters=40, cluster_by=cluster_by, **QUICK)
    assert np.isfinite(result["method_score"]).all()
    assert result["fit_rank"].min() < 5
    scores = result["method_score"].sel(ranker="multiscale")
    assert len(np.unique(scores.sel(gene=others[30:61]))) == 1
    assert not scores.sel(gene=others[:30]).any()


def test_fewer_genes_than_clusters():
    result = rank_genes(TABLE.iloc[:6], list(TABLE.index[:3]), method="multiscale", folds=3, **QUICK)
    assert sorted(result["rank"].values) == [1, 2, 3, 4, 5, 6]
    assert np.isfinite(result["score"]).all()

import numpy as np
import pandas as pd
import pytest

from benchmarks import pool_test
from kgica_dask import InputError, rank_genes, screen_gene_sets
from kgica_dask.ranking.output import headline
from kgica_dask.simulate.expression import simulate_expression

PLANTED = simulate_expression(300, 12, n_modules=2, module_size=30, n_known=12, signal=2)
TABLE = PLANTED.expression.to_pandas()
QUICK = {"restarts": 1, "max_clusters": 2, "repeats": 1, "permutations": 99}


@pytest.mark.parametrize("name", list(pool_test.CONDITIONS)[:5])
def test_lists_that_share_only_a_technical_trait_are_rarely_called(name):
    rng = np.random.default_rng(7)
    _, share = pool_test.false_calls(pool_test.CONDITIONS[name](rng), rng, n_lists=50)
    assert share <= 0.12


def test_the_run_says_what_was_matched(tmp_path):
    genes = TABLE.index[::-1][:250]
    rows = [f"{gene.lower()};{40 + at % 17},5%;chr{at % 3}" for at, gene in enumerate(genes)]
    (tmp_path / "traits.csv").write_text("\n".join(["gene;GC;chromosome", *rows]))
    gappy = TABLE.copy()
    gappy.iloc[:40, :3] = np.nan
    result = rank_genes(gappy, PLANTED.known, traits=tmp_path / "traits.csv", **QUICK)
    matched = ["expression level", "variance", "GC", "missing cells", "the pattern of missing cells"]
    assert result.attrs["summary"]["matched_on"] == matched
    assert "GC, missing cells" in headline(result)
    assert result.attrs["summary"]["p_value"] == 0.01
    given = result["trait_value"].sel(trait="GC").to_series()
    assert given[genes[:3]].tolist() == [40.5, 41.5, 42.5]
    assert given.isna().sum() == 50


@pytest.mark.parametrize(
    ("traits", "message"),
    [
        (pd.DataFrame({"gene": TABLE.index, "kind": "coding"}), "1 to 10 columns of numbers"),
        (pd.DataFrame({"gene": PLANTED.known, "gc": 0.4}), "only 12 of the matrix's 300 genes"),
    ],
)
def test_a_useless_table_of_traits_is_refused(traits, message):
    with pytest.raises(InputError, match=message):
        rank_genes(TABLE, PLANTED.known, traits=traits)


def test_identical_rows_get_a_message():
    alike = TABLE * 0 + TABLE.iloc[0] + np.arange(300)[:, None] / 100
    with pytest.raises(InputError, match="All genes are alike"):
        rank_genes(alike, PLANTED.known)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"permutations": 10**9}, "'permutations' is 1000000000"),
        ({"restarts": 100_000}, "'restarts' is 100000"),
        ({"repeats": 10**6}, "'repeats' is 1000000"),
        ({"restarts": 500, "max_clusters": 250}, "125,000 decompositions"),
        ({"components": 64, "max_clusters": 250}, "20,080,000 modes"),
    ],
)
def test_absurd_sizes_are_refused_before_anything_is_read(options, message):
    with pytest.raises(InputError, match=message):
        rank_genes("absent.tsv", PLANTED.known, **options)
    with pytest.raises(InputError, match=message):
        screen_gene_sets("absent.tsv", {}, **options)


def test_too_many_folds_in_all_are_refused():
    with pytest.raises(InputError, match="20,000,000 folds"):
        rank_genes("absent.tsv", PLANTED.known, repeats=1000, folds=200)

import pytest

from kgica_dask import Execution, rank_genes, save_result
from kgica_dask.simulate.expression import simulate_expression


@pytest.mark.parametrize("method", ["multiscale", None])
def test_one_seed_gives_one_table_anywhere(method, tmp_path, two_process_client):
    planted = simulate_expression(700, 12, module_size=60, n_known=25)
    table = planted.expression.to_pandas()

    def ranking(name, table=table, known=planted.known, **options):
        result = rank_genes(table, known, method=method, restarts=2, repeats=2, max_clusters=4, **options)
        save_result(result, tmp_path / name, report=False)
        return [(tmp_path / name / file).read_bytes() for file in ("ranking.tsv", "methods.tsv")]

    expected = ranking("one", execution=Execution(workers=1))
    assert ranking("two", execution=Execution(workers=2)) == expected
    assert ranking("shuffled", table.sample(frac=1, random_state=0), planted.known[::-1]) == expected
    with two_process_client():
        assert ranking("cluster") == expected
    assert ranking("another seed", seed=1) != expected

"""Batches with an index, several studies, a design, modes and gene sets."""

import pandas as pd
import pytest

from kgica_dask import build_index, open_result, run_batch
from kgica_dask.simulate.studies import simulate_studies
from kgica_dask.workflow.plan import plan_batch

TEXT = """
out = "out"
report = false
pools.module = "known.txt"

[index.all]
studies = "studies"
restarts = 1
max_clusters = 2

[datasets.pair]
expression = ["studies/study1.tsv", "studies/study2.tsv"]
restarts = 1
max_clusters = 2

[datasets.first]
expression = "studies/study1.tsv"
samples = "sheet.tsv"
adjust = ["batch"]
contrast = "group:treated,control"
restarts = 2
max_clusters = 2

[[rank]]
repeats = 1
permutations = 99

[[screen]]
datasets = ["all"]
gene_sets = "sets.gmt"
permutations = 99

[[modes]]
gene_sets = "sets.gmt"

[[enrich]]
datasets = ["all", "first"]
gene_sets = "sets.gmt"
sizes = [20]
"""
ON_THE_INDEX = ["index/all.zarr", "rank/all/module", "screen/all", "enrich/all/module"]


@pytest.fixture
def batch(tmp_path):
    truth = simulate_studies(3, 400, 12, n_modules=3, module_size=40, n_known=15, n_relevant=3, signal=1.5)
    (tmp_path / "studies").mkdir()
    for name, matrix in truth:
        matrix.to_pandas().to_csv(tmp_path / f"studies/{name}.tsv", sep="\t", float_format="%.3f")
    sheet = truth.studies["study1"]["group"].to_pandas().to_frame("group").assign(batch=[*"aabb"] * 3)
    sheet.to_csv(tmp_path / "sheet.tsv", sep="\t")
    (tmp_path / "known.txt").write_text("\n".join(truth.known))
    (tmp_path / "sets.gmt").write_text(
        "".join(f"set{n}\t\t" + "\t".join(s) + "\n" for n, s in enumerate(truth.modules))
    )
    (tmp_path / "batch.toml").write_text(TEXT)
    return tmp_path / "batch.toml"


def redone(batch, **options):
    return {name: status.state for name, status in run_batch(batch, **options).items() if status.detail != "unchanged"}


def test_a_batch_keeps_an_index_and_its_answers_current(batch):
    out, plan = batch.parent / "out", plan_batch(batch)
    assert not plan.problems
    assert redone(batch) == dict.fromkeys(plan.table.index, "finished")
    assert {"rank/pair/module", "rank/first/module", "modes/first", *ON_THE_INDEX} <= set(plan.table.index)
    assert len(pd.read_csv(out / "rank/pair/module/studies.tsv", sep="\t")) == 2
    ranked = open_result(out / "rank/first/module")
    assert ranked["log_fold_change"][ranked["known"]].mean() > 0
    for name in ("all", "first"):
        assert pd.read_csv(out / f"enrich/{name}/module/gene_sets.tsv", sep="\t")["gene_set"][0] == "set0"
    assert redone(batch) == {}

    (batch.parent / "studies/study3.tsv").write_text("not a matrix")
    assert "study3" in plan_batch(batch).problems["index/all.zarr"]
    assert redone(batch) == dict.fromkeys(ON_THE_INDEX, "finished") | {"index/all.zarr": "failed"}
    assert list(pd.read_csv(out / "rank/all/module/studies.tsv", sep="\t")["study"].sort_values()) == [
        "study1",
        "study2",
    ]


def test_an_index_made_by_hand_is_not_taken_over(batch):
    batch.write_text(TEXT.partition("[datasets.pair]")[0])
    index = batch.parent / "out/index/all.zarr"
    build_index([batch.parent / "studies/study1.tsv"], index, restarts=1, max_clusters=2)
    record = (index / "zarr.json").read_bytes()
    assert "an index from another run" in run_batch(batch)["index/all.zarr"].detail
    assert (index / "zarr.json").read_bytes() == record
    assert redone(batch, overwrite=True) == {"index/all.zarr": "finished"}


def test_the_plan_checks_a_list_against_an_index_that_is_yet_to_be_built(batch):
    (batch.parent / "known.txt").write_text("NO_SUCH_GENE")
    assert "None was found" in plan_batch(batch).problems["rank/all/module"]

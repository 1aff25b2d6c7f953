"""Sentences that must not mislead."""

import numpy as np
import pytest

import kgica_dask
from kgica_dask.motifs.tables import headline
from kgica_dask.report import plots
from kgica_dask.report.content import percent
from kgica_dask.report.pages import diagnose, predict, rank, timecourse
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.simulate.promoters import simulate_promoters
from kgica_dask.simulate.timecourse import simulate_timecourse
from kgica_dask.simulate.tumours import simulate_tumours

QUICK = {"permutations": 0, "repeats": 2, "peers": False, "models": 1}
CLEAR = simulate_tumours({"2": 10, "10": 10}, genes=120, effect=3)


@pytest.mark.parametrize(
    ("share", "text"), [(1, "100%"), (0.99999, "99.9%"), (0.996, "99.6%"), (0.874, "87%"), (0.002, "0.2%"), (0, "0%")]
)
def test_only_all_is_100_percent(share, text):
    assert percent(share) == text


def test_calling_the_larger_class_is_no_success():
    noise = simulate_tumours({"rare": 3, "common": 40}, genes=120, effect=0)
    result = kgica_dask.fit_diagnosis(noise.expression, noise.labels, **QUICK)
    answer = diagnose.page(result).answer
    assert result.summary["accuracy"] > 0.8
    assert answer[0].startswith("There is no clear evidence")
    assert f"always calling 'common' has an accuracy of {40 / 43:.3f}" in " ".join(answer)


def test_a_test_too_short_to_pass_is_no_evidence_against():
    answer = diagnose.page(
        kgica_dask.fit_diagnosis(CLEAR.expression, CLEAR.labels, **QUICK | {"permutations": 9})
    ).answer
    assert "called for 100%" in answer[0]
    assert "Too few shuffles to tell that from chance: p = 0.1 from 9 shuffles." in answer

    made = simulate_expression(300, 8, n_modules=2, module_size=20, n_known=10, signal=9)
    ranking = kgica_dask.rank_genes(made.expression, made.known, restarts=1, clusters=2, folds=3, permutations=9)
    assert "Too few random pools" in ranking.attrs["summary"]["significance"]
    assert "p cannot fall below 0.05" in rank.page(ranking).answer[0]

    genes = [f"g{at}" for at in range(100)]
    planted = simulate_promoters(genes, genes[:20], length=100, n_motifs=4)
    store = kgica_dask.scan_motifs(planted.sequences, planted.matrices)
    assert "needs 80 to pass" in headline(kgica_dask.enrich_motifs(genes[:20], store, permutations=20))


def test_calls_are_readable_with_numbers_for_classes_and_name_the_uncalled():
    model = kgica_dask.fit_diagnosis(CLEAR.expression, CLEAR.labels, **QUICK)
    new = CLEAR.expression.iloc[:, :4].copy()
    new.loc[model.summary["genes"], "S0_002"] = np.nan
    answer = predict.page(kgica_dask.predict_diagnosis(model, new)).answer
    assert answer[:2] == ["Called 3 as '2'.", "No call for S0_002: too few panel genes were measured."]


def test_the_heat_map_keeps_a_level_that_the_model_goes_by():
    up = CLEAR.expression.iloc[:3] * 0 + np.random.default_rng(0).normal(8, 0.1, (3, 20)) + 2 * (CLEAR.labels == "2")
    model = kgica_dask.fit_diagnosis(up, CLEAR.labels, scale="log", **QUICK)
    for result in (model, kgica_dask.predict_diagnosis(model, up)):
        drawn = plots.panel_heat_map(result).axes[0].images[0].get_array()
        assert drawn[:, :10].max() < 0 < drawn[:, 10:].min()


def test_a_time_course_names_genes_without_symbols_and_the_individuals_that_it_found():
    values, sheet = simulate_timecourse(60, groups=("a", "b"), responders=3)
    id_map = values.index[3:].to_frame(index=False).assign(symbol=lambda table: table["gene"].str.upper())
    options = {"time": "time", "group": "group", "bootstraps": 100}
    result = kgica_dask.analyse_timecourse(values, sheet, id_map=id_map, **options)
    assert timecourse.page(result).answer[1].startswith("The clearest: gene0000")
    assert "The column 'individual' marks repeated measures" in " ".join(result.notes)
    paired = kgica_dask.analyse_timecourse(values, sheet, individual="individual", **options)
    assert "marks repeated measures" not in " ".join(paired.notes)

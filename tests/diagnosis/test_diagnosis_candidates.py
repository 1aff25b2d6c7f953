"""Panels from known genes and their candidates, and from a fixed list."""

import numpy as np
import pandas as pd
import pytest

from kgica_dask import InputError, fit_diagnosis, predict_diagnosis
from kgica_dask.diagnosis import validation
from kgica_dask.diagnosis.folds import assign_folds, shuffle_labels
from kgica_dask.diagnosis.tables import fit_files, fit_headline
from kgica_dask.simulate.tumours import simulate_tumours

QUICK = {"permutations": 0, "repeats": 1, "peers": False, "models": 1, "folds": 3}
GENES = [f"G{number:03d}" for number in range(200)]
LABELS = pd.Series(["normal", "tumour"] * 20, [f"S{number}" for number in range(40)])


def pathway(seed=0):
    """The first 30 genes rise together in tumours. The last 10 are markers of their own, and stronger."""
    rng, is_tumour = np.random.default_rng(seed), (LABELS == "tumour").to_numpy()
    logs = np.random.default_rng(0).normal(8, 1, (200, 1)) + rng.normal(0, 0.4, (200, 40))
    logs[:30] += 2 * is_tumour + rng.normal(0, 0.6, 40)
    logs[190:] -= 2 * is_tumour
    return pd.DataFrame(logs, GENES, LABELS.index)


def test_the_panel_comes_from_the_known_genes_pathway():
    result = fit_diagnosis(pathway(), LABELS, known=GENES[:8], candidates=15, **QUICK | {"permutations": 19})
    summary, files = result.summary, fit_files(result)
    assert list(files["allowed_genes.tsv"]["source"]) == ["known"] * 8 + ["candidate"] * 15
    assert set(summary["genes"]) <= set(files["allowed_genes.tsv"]["gene"]) <= set(GENES[:30])
    assert summary["accuracy"] >= 0.85
    assert summary["p_value"] == 0.05
    assert set(summary["unrestricted"]["genes"]) & set(GENES[190:])
    assert "8 known and 15 candidate genes" in fit_headline(result)
    assert predict_diagnosis(files["model.json"], pathway(1), LABELS).summary["accuracy"] >= 0.85


def test_no_held_out_sample_has_a_say_in_its_fold_s_candidates(monkeypatch):
    seen, original = [], validation.cross_validate

    def watched(cohort, recipe, repeat, models, pools=()):
        if pools:
            seen.append((validation.repeat_folds(cohort, recipe, repeat), [list(pool["genes"]) for pool in pools]))
        return original(cohort, recipe, repeat, models, pools)

    monkeypatch.setattr(validation, "cross_validate", watched)
    expression = pathway()
    fit_diagnosis(expression, LABELS, known=GENES[:8], candidates=15, **QUICK)
    folds, before = seen[0]
    expression.loc[:, folds == 1] = np.random.default_rng(1).normal(8, 3, (200, np.sum(folds == 1)))
    fit_diagnosis(expression, LABELS, known=GENES[:8], candidates=15, patient="none", **QUICK)
    after = seen[1][1]
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, True, False]


def test_shuffles_within_folds_keep_each_fold_s_classes():
    labels, patients, rng = np.repeat([0, 1], [12, 18]), np.arange(30) // 2, np.random.default_rng(0)
    folds = assign_folds(labels, patients, 3, rng)
    shuffled = shuffle_labels(labels, patients, rng, within=folds)
    assert (shuffled != labels).any()
    assert list(np.bincount(folds, shuffled)) == list(np.bincount(folds, labels))


def test_a_fixed_list_keeps_to_relative_levels_where_they_serve():
    made = simulate_tumours(genes=300, effect=1.2)
    listed = [*made.markers[:8], "G00001", "absent"]
    result = fit_diagnosis(made.expression, made.labels, genes=listed, **QUICK | {"models": 3})
    assert set(result["gene"].values) | set(result["candidate"].values) <= set(listed)
    assert result.summary["relative"]
    assert result.summary["accuracy"] > 0.85
    assert "Absent from the matrix: absent" in " ".join(result.notes)


def test_a_list_that_moves_one_way_is_judged_by_its_level():
    result = fit_diagnosis(pathway(), LABELS, genes=GENES[:12], **QUICK)
    assert result.summary["accuracy"] >= 0.85
    assert "must be normalised as these were" in fit_headline(result)
    assert predict_diagnosis(result, pathway(1) + 5).summary["cohort_shifted"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"candidates": 5}, "give `known`"),
        ({"known": GENES[:5], "genes": GENES[:5]}, "not both"),
        ({"known": GENES[:5], "protocol": "paper"}, "all genes"),
        ({"genes": GENES[:1]}, "at least two genes"),
        ({"known": ["TP53"]}, "None was found"),
        ({"known": GENES[:5], "repeats": 1000, "folds": 100}, "100,000 rankings"),
    ],
)
def test_bad_requests_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_diagnosis(pathway(), LABELS, **QUICK | arguments)

"""Both rules against scripts built on scikit-learn's FastICA, and against leaks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import FastICA
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import diagnosis_script as script
from kgica_dask.diagnosis import validation
from kgica_dask.diagnosis.folds import assign_folds, shuffle_labels
from kgica_dask.diagnosis.kernels.markers import largest
from kgica_dask.diagnosis.kernels.patterns import pattern_distances, sample_gram, unmixing_weights
from kgica_dask.diagnosis.panel import Recipe
from kgica_dask.diagnosis.paper_rule import PaperRule
from kgica_dask.diagnosis.peers import cross_validate_peers
from kgica_dask.diagnosis.preprocessing import Preprocessing
from kgica_dask.simulate.tumours import simulate_tumours


def simulate(classes=None, **options):
    made = simulate_tumours(classes, genes=400, **options)
    return made.expression.to_numpy().T.copy(), made.labels.factorize(sort=True)[0]


def prepare(raw, labels, paper=False):
    steps = (
        Preprocessing.paper(logged=False) if paper else Preprocessing.default(logged=False, relative=True, genes=400)
    )
    classes = int(labels.max()) + 1
    recipe = Recipe(paper=paper, preprocessing=steps, classes=classes, max_genes=10, target=None, folds=10, seed=0)
    return validation.cohort_arrays(raw, labels, np.arange(len(labels)), recipe), recipe


def test_a_class_component_is_fastica_s():
    raw, labels = simulate()
    values = script.paper_values(raw)
    weights = unmixing_weights(sample_gram(values), labels, np.arange(len(labels)), 2)
    for k in (0, 1):
        ica = FastICA(1, whiten="unit-variance", random_state=0).fit(values[labels == k].T.astype(float))
        np.testing.assert_allclose(weights[k, labels == k], np.abs(ica.components_[0]), rtol=1e-4)
        assert not weights[k, labels != k].any()


@pytest.mark.parametrize("classes", [None, {"a": 12, "b": 30, "c": 20}])
def test_default_panel_matches_the_script(classes):
    raw, labels = simulate(classes, effect=0.5)
    cohort, recipe = prepare(raw, labels)
    (panel,) = validation.fit_panels(cohort, recipe, 1)
    expected = script.default_panel(script.default_values(raw), labels)
    assert list(panel.genes) == list(expected[0])
    np.testing.assert_allclose(panel.patterns, expected[1], atol=1e-4)
    np.testing.assert_allclose(panel.covariance, expected[2], atol=1e-4)
    distances = script.default_distances(expected, cohort["values"], 10)
    np.testing.assert_allclose(panel.measure(raw[:, panel.genes]), distances, atol=1e-3)


@pytest.mark.parametrize(("effect", "markers", "stops_early"), [(0.5, 12, False), (3.0, 4, True), (3.0, 12, False)])
def test_nested_calls_match_the_script(effect, markers, stops_early):
    raw, labels = simulate(effect=effect, markers=markers)
    cohort, recipe = prepare(raw, labels)
    found = validation.cross_validate(cohort, recipe, 0, 1)
    expected = script.default_calls(cohort["values"], labels, validation.repeat_folds(cohort, recipe, 0))
    assert list(found["distances"][0].argmin(1)) == list(expected)
    assert (found["steps"].min() < 4) == stops_early


@pytest.mark.parametrize(("effect", "passes"), [(0.0, False), (3.0, True)])
def test_paper_search_matches_the_script(effect, passes):
    raw, labels = simulate(effect=effect)
    cohort, recipe = prepare(raw, labels, paper=True)
    rule, held = PaperRule(cohort, labels, recipe, np.random.default_rng(0)), np.arange(70) % 5 == 0
    search = rule.search(held, np.zeros(400, bool))
    genes, patterns, passed = script.paper_search(cohort["values"][~held], labels[~held], rule.halves[:, ~held])
    panel = search.panel.first(recipe.sizes()[search.panel.step])
    assert list(panel.genes) == list(genes)
    np.testing.assert_allclose(panel.patterns, patterns, rtol=1e-3)
    assert search.passed == passed == passes


@pytest.mark.parametrize("paper", [False, True])
def test_held_out_values_have_no_say_in_their_fold_s_panel(paper):
    raw, labels = simulate(effect=1.5)
    cohort, recipe = prepare(raw, labels, paper)
    before = validation.cross_validate(cohort, recipe, 0, 2)
    held = validation.repeat_folds(cohort, recipe, 0) == 3
    raw[held] = np.random.default_rng(0).lognormal(3, 4, (held.sum(), 400))
    raw[held, ::3] = np.nan
    after = validation.cross_validate(prepare(raw, labels, paper)[0], recipe, 0, 2)
    np.testing.assert_array_equal(before["genes"][:, 3], after["genes"][:, 3])
    assert (before["genes"] != after["genes"]).any()


@pytest.mark.parametrize(("genes", "count"), [(40, 5), (700, 10), (700, 100)])
def test_the_largest_scores_are_a_sort_s(genes, count):
    rng = np.random.default_rng(0)
    scores, barred = rng.normal(size=genes).round(1).astype(np.float32), rng.random(genes) < 0.3
    expected = [gene for gene in np.argsort(scores, kind="stable") if scores[gene] < 0 and not barred[gene]]
    assert list(largest(scores, -1.0, count, barred)) == expected[:count]


def test_a_missing_gene_is_left_out_of_the_distance():
    rng = np.random.default_rng(0)
    values, patterns = rng.normal(size=(3, 6)).astype(np.float32), rng.normal(size=(2, 6))
    covariance = np.cov(rng.normal(size=(6, 30)))
    values[1, 2] = np.nan
    found = pattern_distances(values, np.arange(3), np.arange(6), patterns, covariance, np.array([6]), True, 0.0)[0]
    for sample, distances in zip(values, found, strict=True):
        kept = ~np.isnan(sample)
        contrasts = np.diff(np.eye(6)[kept], axis=0)
        gaps = np.nan_to_num(sample - patterns) @ contrasts.T
        squares = (gaps @ np.linalg.inv(contrasts @ covariance @ contrasts.T) * gaps).sum(1)
        np.testing.assert_allclose(distances, np.sqrt(squares / len(contrasts)))


def test_peers_are_scikit_learn_s():
    raw, labels = simulate({"a": 20, "b": 30, "c": 20}, effect=0.6)
    cohort, recipe = prepare(raw, labels)
    values = cohort["values"].astype(float)
    centroids, svm = cross_validate_peers(cohort, recipe, 0)["distances"].argmin(2)
    for test in validation.repeat_folds(cohort, recipe, 0) == np.arange(10)[:, None]:
        train = values[~test], labels[~test]
        peer = make_pipeline(SelectKBest(k=10), StandardScaler(), SVC(kernel="linear", break_ties=True)).fit(*train)
        assert list(svm[test]) == list(peer.predict(values[test]))
        threshold = np.sort(np.abs(NearestCentroid().fit(*train).deviations_).max(0))[-11]
        peer = NearestCentroid(shrink_threshold=threshold).fit(*train)
        noise = peer.within_class_std_dev_ + np.median(peer.within_class_std_dev_)
        assert list(centroids[test]) == list((((values[test, None] - peer.centroids_) / noise) ** 2).sum(2).argmin(1))


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 8)), min_size=4, max_size=40), st.integers(0, 99))
def test_folds_and_shuffles_respect_patients(samples, seed):
    labels, patients = (np.unique(column, return_inverse=True)[1] for column in zip(*samples, strict=True))
    rng = np.random.default_rng(seed)
    folds, shuffled = assign_folds(labels, patients, 3, rng), shuffle_labels(labels, patients, rng)
    for own in patients == np.unique(patients)[:, None]:
        assert len(set(folds[own])) == 1
        assert sorted(shuffled[own]) == sorted(labels[own]) or len(set(shuffled[own])) == len(set(labels[own])) == 1
    assert set(shuffled) == set(labels)

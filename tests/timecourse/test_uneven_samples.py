"""Samples that differ in depth or noise, or that share a donor."""

import numpy as np
import pytest

from kgica_dask import InputError, analyse_timecourse
from kgica_dask.simulate.timecourse import simulate_counts, simulate_timecourse

TWO = ("treated", "control")
FOUR = (0, 4, 8, 12)


def analyse(values, sheet, **options):
    return analyse_timecourse(values, sheet, time="time", bootstraps=30, **options)


@pytest.mark.parametrize(
    ("simulate", "simulated", "options"),
    [
        (simulate_counts, {"times": FOUR, "depths": {0: 0.1}}, {}),
        (simulate_counts, {"depths": {24: 0.1}, "groups": TWO}, {"group": "group"}),
        (simulate_counts, {"times": range(10), "replicates": 1, "depths": {0: 0.1}}, {}),
        (simulate_timecourse, {"times": FOUR, "noise": {0: 2}}, {}),
        (simulate_timecourse, {"times": FOUR, "noise": {0: 3}, "missing": 0.05}, {"independent": True}),
        (simulate_timecourse, {"times": range(16), "replicates": 1, "noise": {0: 3}}, {"dimension": 2}),
    ],
)
def test_a_shallow_or_noisy_time_is_no_change(simulate, simulated, options):
    result = analyse(*simulate(4000, **simulated), **options)
    assert 0.03 < np.mean(result.p_value < 0.05) < 0.07
    assert result.attrs["summary"]["n_significant"] <= 3


def test_precision_is_that_of_the_simulation_and_weights_find_more():
    values, sheet = simulate_timecourse(3000, responders=500, noise={24: 4})
    result = analyse(values, sheet, independent=True, dimension=3)
    np.testing.assert_allclose(result.sample_precision, np.where(result.sample_time == 24, 1 / 16, 1), rtol=0.25)
    assert (result.q_value[:500] < 0.05).mean() > 0.7


def test_samples_of_equal_noise_are_not_weighted():
    result = analyse(*simulate_timecourse(3000, responders=1000))
    assert (result.sample_precision == 1).all()


def test_change_of_counts_is_not_shrunk_by_a_shallow_library():
    counts, sheet = simulate_counts(1500, times=(0, 1, 2), depths={1: 0.01})
    counts.loc["rising"] = np.select([sheet.time == 0, sheet.time == 1], [100, 2], 400)
    change = analyse(counts, sheet, dimension=2).change.sel(gene="rising")
    assert change == pytest.approx(2, abs=0.1)


def test_a_gene_with_no_evidence_is_not_called_when_nearly_all_respond():
    values, sheet = simulate_timecourse(1000, times=FOUR)
    values.iloc[30:] += 0.5 * sheet.time.to_numpy()
    values.iloc[0] = np.repeat([7.0, 8, 9], 4)
    result = analyse(values, sheet, independent=True)
    assert result.attrs["summary"]["pi0"] < 0.05
    assert result.p_value[0] > 0.99
    assert result.q_value[0] > 0.99
    assert 970 <= result.attrs["summary"]["n_significant"] <= 976


@pytest.mark.parametrize("heading", ["donor", "Spender"])
def test_an_unnamed_column_of_donors_is_used(heading):
    values, sheet = simulate_timecourse(500, groups=TWO, individual_sd=0.5)
    sheet = sheet.rename(columns={"individual": heading})
    found, named = analyse(values, sheet, group="group"), analyse(values, sheet, group="group", individual=heading)
    np.testing.assert_array_equal(found.p_value, named.p_value)
    assert f"'{heading}'" in " ".join(found.attrs["notes"])
    assert np.mean(analyse(values, sheet, group="group", independent=True).p_value < 0.05) > 0.2


def test_replicate_numbers_are_individuals_only_as_far_as_the_values_follow_them():
    def count_individuals(values):
        numbered = sheet.assign(rep=sheet.individual.str[-1]).drop(columns="individual")
        return len(set(analyse(values, numbered, group="group").sample_individual.values))

    plain, sheet = simulate_timecourse(500, groups=TWO)
    offsets = np.random.default_rng(0).normal(0, 0.5, (500, 3))
    assert count_individuals(plain) == 1
    assert count_individuals(plain + offsets[:, sheet.individual.str[-1].astype(int) - 1]) == 3
    assert count_individuals(simulate_timecourse(500, groups=TWO, individual_sd=0.5)[0]) == 6


def test_a_column_that_follows_time_is_no_individual():
    values, sheet = simulate_timecourse(500, responders=400)
    sheet = sheet.assign(phase=np.where(sheet.time < 5, "early", "late")).drop(columns="individual")
    assert analyse(values, sheet).attrs["summary"]["individual"] is None


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"donor": list("ab") * 9}, {}, "'individual', 'donor' could each"),
        ({"individual": ["", *"a" * 5, *"b" * 6, *"c" * 6]}, {}, "fill it in for treated1_0"),
        ({}, {"individual": "individual", "independent": True}, "not both"),
        ({}, {"bootstraps": 10**9}, "bootstraps"),
    ],
)
def test_an_unclear_request_is_refused(columns, options, message):
    values, sheet = simulate_timecourse(20)
    with pytest.raises(InputError, match=message):
        analyse_timecourse(values, sheet.assign(**columns), time="time", **options)

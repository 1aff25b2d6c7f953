import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from kgica_dask import Execution, InputError, analyse_timecourse, read_expression
from kgica_dask.simulate.timecourse import simulate_timecourse
from kgica_dask.timecourse.baseline import score_edge

TWO = ("treated", "control")


@pytest.mark.parametrize(
    ("simulated", "options"),
    [
        ({}, {}),
        ({"missing": 0.1}, {}),
        ({"individual_sd": 1}, {"individual": "individual"}),
        ({"individual_sd": 1, "missing": 0.1}, {"individual": "individual", "dimension": 3}),
        ({"groups": TWO}, {"group": "group"}),
        ({"groups": TWO, "individual_sd": 1}, {"group": "group", "individual": "individual"}),
        ({"groups": TWO}, {"group": "group", "test": "within"}),
        ({"replicates": 1, "times": (0, 4, 8, 12)}, {}),
    ],
)
def test_five_percent_of_null_genes_reach_five_percent(simulated, options):
    values, sheet = simulate_timecourse(10_000, **simulated)
    result = analyse_timecourse(values, sheet, time="time", independent="individual" not in options, **options)
    assert 0.04 < np.mean(result.p_value < 0.05) < 0.06
    assert np.mean(result.p_value < 0.01) < 0.015
    assert result.attrs["summary"]["pi0"] > 0.9


@pytest.mark.parametrize("options", [{"groups": ["treated"]}, {"independent": True}, {"individual": "individual"}])
def test_responders_are_found_at_the_stated_false_discovery_rate(options):
    values, sheet = simulate_timecourse(3000, groups=TWO, responders=400, missing=0.02)
    result = analyse_timecourse(values, sheet, time="time", group="group", **options).sel(gene=list(values.index))
    called = result.q_value.values < 0.05
    # The noise is normal, so the F test is the best that can be done.
    exact = stats.f.sf(result.statistic * result.residual_df / result.model_df, result.model_df, result.residual_df)
    assert called[:400].sum() > 0.97 * np.sum(stats.false_discovery_control(exact)[:400] < 0.05) > 200
    assert called[400:].sum() / called.sum() < 0.09


@pytest.mark.parametrize(("shape", "allowed"), [(lambda t: t, {1, 2}), (lambda t: np.sin(12 * t), set(range(5, 13)))])
def test_dimension_follows_the_data(shape, allowed):
    values, sheet = simulate_timecourse(1000, times=np.linspace(0, 1, 15), replicates=2)
    values.iloc[:100] += shape(sheet.time.to_numpy())
    assert analyse_timecourse(values, sheet, time="time", bootstraps=1).attrs["summary"]["dimension"] in allowed


def test_a_short_series_gets_the_p_value_of_linear_regression():
    values, sheet = simulate_timecourse(50, times=(0, 1, 3, 9), replicates=1)
    result = analyse_timecourse(values, sheet, time="time").sel(gene=list(values.index))
    lines = [stats.linregress(sheet.time, row) for row in values.to_numpy()]
    np.testing.assert_allclose(result.p_value, [line.pvalue for line in lines], rtol=1e-8)
    np.testing.assert_allclose(result.change, [abs(line.slope) * 9 for line in lines], rtol=1e-8)


def test_saturated_curves_pass_through_the_group_means():
    values, sheet = simulate_timecourse(20, times=(0, 2, 8), groups=TWO, responders=20)
    result = analyse_timecourse(values, sheet, time="time", group="group", dimension=2).sel(gene="gene00003")
    means = values.loc["gene00003"].groupby([sheet.group, sheet.time]).mean()
    for group in TWO:
        one = result.sel(group=group)
        curve = one.curve_basis.values @ one.coefficient.values
        np.testing.assert_allclose(np.interp([0, 2, 8], one.curve_time, curve), means[group], rtol=1e-5)


@pytest.mark.parametrize("options", [{"test": "within"}, {"independent": True}, {"individual": "individual"}])
def test_change_is_measured_only_where_the_gene_has_values(options):
    values, sheet = simulate_timecourse(300, times=range(16), groups=TWO, replicates=2)
    values.loc[:, sheet.time > 10] = values.loc[:, sheet.time > 10].iloc[:10]
    values.loc[values.index[5:], sheet.individual == "treated1"] = np.nan
    result = analyse_timecourse(values, sheet, time="time", group="group", dimension=6, bootstraps=1, **options)
    spread = values.max(axis=1) - values.min(axis=1)
    assert (result.change.to_series() / spread).between(0.01, 1.2).all()


def test_constant_and_nearly_empty_genes_are_not_tested_and_change_nothing():
    values, sheet = simulate_timecourse(300, responders=30)
    odd = pd.DataFrame({"flat": 7.3, "zero": 0.0, "two": [5, 6] + [np.nan] * 16}, sheet.index).T
    plain = analyse_timecourse(values, sheet, time="time", dimension=3)
    result = analyse_timecourse(pd.concat([values, odd]), sheet, time="time", dimension=3)
    xr.testing.assert_allclose(result.q_value.sel(gene=plain.gene), plain.q_value)
    rest = result.drop_sel(gene=plain.gene.values)
    assert "two" in rest.gene
    assert not rest.tested.any()
    assert (rest.p_value == 1).all()
    assert (rest["rank"] > 300).all()


def test_a_perfect_fit_comes_first_with_a_finite_statistic():
    values, sheet = simulate_timecourse(200)
    values.loc["line"] = 5 + 0.1 * sheet.time
    gene = analyse_timecourse(values, sheet, time="time").sel(gene="line")
    assert gene["rank"] == 1
    assert np.isfinite(gene.statistic)
    assert 0 < gene.p_value < 1e-4


def test_result_ignores_order_workers_and_scheduler(two_process_client):
    values, sheet = simulate_timecourse(4000, responders=100, missing=0.03)
    options = {"time": "time", "bootstraps": 1600}
    expected = analyse_timecourse(values, sheet, execution=Execution(workers=1), **options)
    xr.testing.assert_equal(analyse_timecourse(values.iloc[::-1, ::-1], sheet.iloc[::-1], **options), expected)
    with two_process_client():
        xr.testing.assert_equal(analyse_timecourse(values, sheet, **options), expected)


@pytest.mark.parametrize("form", ["{}h", "{} h", "day {}", "T{}", "{}.0", "{},0 h"])
def test_times_may_carry_one_unit(form):
    values, sheet = simulate_timecourse(20)
    result = analyse_timecourse(values, sheet.assign(time=sheet.time.map(form.format)), time="time", bootstraps=1)
    np.testing.assert_array_equal(result.sample_time, sheet.time[result["sample"].values])


def test_samples_on_no_curve_are_left_out_with_a_note():
    values, sheet = simulate_timecourse(20, groups=TWO)
    sheet["group"] = sheet.group.where(sheet.time > 0, "start")
    sheet["time"] = sheet.time.where(sheet.index != "control1_4")
    result = analyse_timecourse(values, sheet.drop("treated2_8"), time="time", group="group", bootstraps=1)
    assert result.sizes["sample"] == 36 - 6 - 2
    assert all(name in " ".join(result.attrs["notes"]) for name in ("start", "control1_4", "treated2_8"))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"group": "group", "dimension": 3}, "no residual degrees of freedom.*lower `dimension`"),
        ({}, {"dimension": 4}, "Lower `dimension` to 3"),
        ({"individual": list("abcdefgh")}, {"individual": "individual"}, "no `individual`"),
        ({}, {"test": "between"}, "needs two groups"),
        ({"time": range(8)}, {"group": "group"}, "test=.within"),
        ({"time": 3}, {}, "two different times"),
        ({"time": ["0", "30min", "1h", "2h"] * 2}, {}, "mixes units"),
        ({"time": ["early", "1", "2", "3"] * 2}, {}, "treated1_0.*'early'"),
        ({"group": ["", *"aaabbbb"]}, {"group": "group"}, "blank for treated1_0"),
        ({"time": ["0", "1,440", "2", "3"] * 2}, {}, "'1,440'"),
        ({"group": ["Drug", "drug"] * 2 + ["sham"] * 4}, {"group": "group"}, "both 'Drug' and 'drug'"),
        ({}, {"group": "arm"}, "no 'arm'"),
        ({}, {"group": "group", "groups": ["sham"]}, "no group sham.*control, treated"),
    ],
)
def test_an_impossible_design_says_what_to_change(columns, options, message):
    values, sheet = simulate_timecourse(20, times=(0, 1, 2, 3), groups=TWO, replicates=1)
    with pytest.raises(InputError, match=message):
        analyse_timecourse(values, sheet.assign(**columns), time="time", **options)


def test_baseline_does_not_depend_on_how_series_clocks_line_up():
    values, sheet = simulate_timecourse(500, groups=TWO, responders=50, missing=0.05)
    matrix = read_expression(values)
    score, samples = score_edge(matrix, sheet, "time", "group")
    shifted = sheet.assign(time=np.where(sheet.group == "treated", 100 + 60 * sheet.time, sheet.time))
    np.testing.assert_allclose(score_edge(matrix, shifted, "time", "group")[0], score, rtol=1e-7)
    assert stats.mannwhitneyu(score[:50], score[50:]).statistic / (50 * 450) > 0.95
    assert samples.time.tolist() == sheet.time.tolist()


def test_command_writes_the_table(kgica, tmp_path):
    values, sheet = simulate_timecourse(300, responders=30)
    values.to_csv(tmp_path / "x.csv")
    sheet.to_csv(tmp_path / "sheet.csv")
    kgica(
        "timecourse", "x.csv", "--samples", "sheet.csv", "--time", "time", "--out", "out", "--no-report", cwd=tmp_path
    )
    table = pd.read_csv(tmp_path / "out/timecourse.tsv", sep="\t")
    assert list(table.columns[:4]) == ["gene", "statistic", "p_value", "q_value"]
    assert table.p_value.is_monotonic_increasing
    assert set(table.gene[:20]) <= set(values.index[:30])
    assert json.loads((tmp_path / "out/summary.json").read_text())["n_significant"] == (table.q_value < 0.05).sum()


def test_activation_genes_differ_between_activated_and_control_t_cells(data):
    result = analyse_timecourse(
        data / "human/GSE197067_tcell_counts.tsv.gz",
        data / "human/GSE197067_tcell_samples.tsv",
        time="Timepoint",
        group="Condition",
        individual="Replicates",
        bootstraps=20,
    )
    assert list(result.group.values) == ["act", "ctr"]
    markers = result.sel(gene=["IL2RA", "IFNG", "GZMB", "TNFRSF9", "MKI67"])
    assert (markers.q_value < 1e-3).all()
    assert (markers.change > 3).all()

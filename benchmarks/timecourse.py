"""EDGE: speed against refitting, memory against the bootstrap count, calibration, and real data."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from threadpoolctl import threadpool_limits

from benchmarks.timing import KGICA, data_folder, header, row, time_call, time_process
from kgica_dask import Execution, analyse_timecourse
from kgica_dask.execution.graph import Graph
from kgica_dask.simulate.timecourse import simulate_counts, simulate_timecourse
from kgica_dask.timecourse.bootstrap import bootstrap_p
from kgica_dask.timecourse.design import choose_design
from kgica_dask.timecourse.precision import fit_bands, joined_fit

GENES = 54_675
TWO = ("treated", "control")
SPEED = {
    "12 arrays, one group": ({"times": (0, 4, 8, 12)}, {}),
    "48 arrays, two groups, repeated measures": (
        {"groups": TWO, "replicates": 4},
        {"group": "group", "individual": "individual"},
    ),
}
NULLS = {
    "One group, 18 arrays": ({}, {}),
    "The same, 10% missing": ({"missing": 0.1}, {}),
    "One group, repeated measures": ({"individual_sd": 1}, {"individual": "individual"}),
    "Two groups, 36 arrays": ({"groups": TWO}, {"group": "group"}),
    "Two groups, repeated measures": (
        {"groups": TWO, "individual_sd": 1},
        {"group": "group", "individual": "individual"},
    ),
    "Four arrays (F distribution)": ({"times": (0, 4, 8, 12), "replicates": 1}, {}),
}


def refit_p(values, null, full, bootstraps):
    """The same test with `lstsq` on all genes at once for each bootstrap."""
    rng = np.random.default_rng(0)

    def statistic(y):
        rss0, rss1 = (np.linalg.lstsq(design, y)[1] for design in (null, full))
        return rss0 / rss1 - 1

    y = values.T
    residuals = (y - full @ np.linalg.lstsq(full, y)[0]) / np.sqrt(1 - np.sum(full**2, axis=1))[:, None]
    pooled = np.sort([statistic(residuals[rng.integers(len(y), size=len(y))]) for _ in range(bootstraps)], axis=None)
    return (len(pooled) - np.searchsorted(pooled, statistic(y)) + 1) / (len(pooled) + 1)


def our_p(values, design):
    """The same work as `refit_p`: a matrix in, and p-values out."""
    bands = fit_bands(values, design)
    return bootstrap_p(Graph(Execution(workers=1)), joined_fit(bands).comparable, bands, design, 100, 0)


def speed():
    header("54,675 genes, 100 bootstraps, one core", "Our part", "lstsq (s)", "Ours (s)", "Ratio", "CPU ratio")
    for name, (simulated, options) in SPEED.items():
        values, sheet = simulate_timecourse(GENES, responders=2000, **simulated)
        described = sheet.astype({"time": float}).assign(**({} if options else {"individual": ""}))
        design = choose_design(values.to_numpy(), described, between=bool(options), dimension=3)
        basis, null_rank = design.basis()
        options = {"time": "time", "dimension": 3, "bootstraps": 100, "independent": not options, **options}
        options["execution"] = Execution(workers=1)
        with threadpool_limits(1):
            same = time_call(partial(our_p, values.to_numpy(), design), repeats=2)
            whole = time_call(partial(analyse_timecourse, values, sheet, **options), repeats=2)
            peer = time_call(partial(refit_p, values.to_numpy(), basis[:, :null_rank], basis, 100))
        assert np.abs(whole.value.p_value.sel(gene=list(values.index)) - peer.value).max() < 0.05
        for part, ours in (("the same work", same), ("all of analyse_timecourse", whole)):
            row(
                name, part, peer.seconds, ours.seconds, peer.seconds / ours.seconds, peer.cpu_seconds / ours.cpu_seconds
            )


def memory(folder):
    values, sheet = simulate_timecourse(GENES, times=(0, 4, 8, 12), responders=2000)
    values.to_csv(folder / "x.csv", float_format="%.3f")
    sheet.to_csv(folder / "sheet.csv")
    header("kgica timecourse, 54,675 x 12: bootstraps", "Seconds", "Peak memory (MB)")
    for count in (300, 1000, 10_000):
        inputs = [folder / "x.csv", "--samples", folder / "sheet.csv", "--time", "time", "--bootstraps", count]
        run = time_process(*KGICA, "timecourse", *inputs, "--out", folder / str(count), "--no-report", "--quiet")
        row(count, run.seconds, run.peak_mb)


def calibration():
    header("20,000 null genes, five data sets", "p < 0.05 (%), lowest", "Highest")
    for name, (simulated, options) in NULLS.items():
        shares = []
        for seed in range(5):
            values, sheet = simulate_timecourse(20_000, seed=seed, **simulated)
            result = analyse_timecourse(values, sheet, time="time", independent="individual" not in options, **options)
            shares.append(100 * float(np.mean(result.p_value < 0.05)))
        row(name, min(shares), max(shares))


def uneven(draws=200):
    """Null data whose samples differ in precision, or share donors that the call doesn't name."""
    shallow, short = {"depths": {4: 0.1}}, {"times": (0, 4, 8, 12)}
    single = {"times": range(10), "replicates": 1}
    conditions = {
        "Counts, even depth": (simulate_counts, {}, {}),
        "Counts, one of six times at a tenth of the depth": (simulate_counts, shallow, {}),
        "The same, first of four times": (simulate_counts, {"depths": {0: 0.1}, **short}, {}),
        "The same, first of six and no replicates": (simulate_counts, {"depths": {0: 0.1}, "replicates": 1}, {}),
        "The same, first of ten and no replicates": (simulate_counts, {"depths": {0: 0.1}, **single}, {}),
        "The same, in one of two groups": (simulate_counts, {"groups": TWO, **shallow}, {"group": "group"}),
        "Twice the noise at the first of four times": (simulate_timecourse, {"noise": {0: 2}, **short}, {}),
        "The same, ten times and no replicates": (simulate_timecourse, {"noise": {0: 2}, **single}, {}),
        "Donors not named": (
            simulate_timecourse,
            {"groups": TWO, "individual_sd": 0.3},
            {"group": "group"},
        ),
    }
    header(f"{draws} null data sets of 1,000 genes", "p < 0.05 (%)", "p < 0.001 (%)", "Mean genes at q < 0.05")
    for name, (simulate, simulated, options) in conditions.items():
        figures = []
        for seed in range(draws):
            values, sheet = simulate(1000, seed=seed, **simulated)
            sheet = sheet.rename(columns={"individual": "culture"})
            result = analyse_timecourse(values, sheet, time="time", bootstraps=50, **options)
            p = result.p_value.values
            figures.append(
                [100 * np.mean(p < 0.05), 100 * np.mean(p < 0.001), result.attrs["summary"]["n_significant"]]
            )
        row(name, *map(float, np.mean(figures, axis=0)))


def spellman_sheet(samples):
    """Series and minutes from names such as alpha7 and cdc15_10. The cln3 and clb2 arrays have no time."""
    return pd.Series(samples, samples).str.extract(r"^(?P<series>alpha|cdc15|cdc28|elu)_?(?P<minutes>\d+)$").fillna("")


def real():
    data = data_folder()
    cells = analyse_timecourse(
        data / "human/GSE197067_tcell_counts.tsv.gz",
        data / "human/GSE197067_tcell_samples.tsv",
        time="Timepoint",
        group="Condition",
        individual="Replicates",
    )
    header("T cells, activated against control", "Value")
    for key in ("n_tested", "n_significant", "n_significant_bh", "pi0", "dimension"):
        row(key, cells.attrs["summary"][key])
    for gene in ("IL2RA", "IFNG", "GZMB"):
        row(f"{gene}: rank, change", f"{int(cells['rank'].sel(gene=gene))}, {float(cells.change.sel(gene=gene)):.1f}")

    yeast = pd.read_csv(data / "yeast/spellman.tsv", sep="\t", index_col=0)
    sheet = spellman_sheet(yeast.columns)
    lists = [(data / f"yeast/{name}.txt").read_text().split() for name in ("known104", "test705")]
    header("Yeast series", "Dimension", "AUC, 104 known genes", "AUC, 705 test genes")
    choices = [{"groups": [name]} for name in ("alpha", "cdc15", "cdc28", "elu")] + [{}, {"dimension": 2}]
    for options in choices:
        result = analyse_timecourse(yeast, sheet, time="minutes", group="series", test="within", **options)
        score = -result["rank"].to_series()
        inside = [score.index.isin(genes) for genes in lists]
        pairs = [(score[inside[0]], score[~inside[0]]), (score[inside[1]], score[~inside[0] & ~inside[1]])]
        aucs = [float(mannwhitneyu(a, b).statistic / (len(a) * len(b))) for a, b in pairs]
        dimensions = result.attrs["summary"]["dimension_by_group"]
        row(", ".join(dimensions), ", ".join(map(str, dimensions.values())), *aucs)


def main():
    parts = sys.argv[1:] or ["memory", "speed", "calibration", "uneven", *["real"] * ("KGICA_DATA" in os.environ)]
    with tempfile.TemporaryDirectory() as folder:
        steps = {step.__name__: step for step in (speed, calibration, uneven, real)}
        steps["memory"] = partial(memory, Path(folder))
        for part in parts:
            steps[part]()


if __name__ == "__main__":
    main()

"""The permutation test beside the same procedure scripted with FastICA and joblib: python -m benchmarks.diagnosis"""

import tempfile
from functools import partial

from benchmarks import diagnosis_script as script
from benchmarks.diagnosis_quality import load
from benchmarks.timing import KGICA, data_folder, header, row, time_call, time_process
from kgica_dask import fit_diagnosis, predict_diagnosis
from kgica_dask.simulate.tumours import simulate_tumours

SCRIPTED = 20


def permutation_tests():
    header("1,000 permutations", f"Script, from {SCRIPTED} (s)", "The test (s)", "Ratio", "Whole fit (s)", "Ratio")
    for name in ("colon", "prostate"):
        expression, labels = load(name)
        raw, codes = expression.to_numpy().T, labels.factorize()[0]
        for protocol in ("default", "paper"):
            fit = partial(fit_diagnosis, expression, labels, protocol=protocol, peers=False)
            scripted = partial(script.permutation_test, raw, codes, paper=protocol == "paper")
            fit(permutations=1, repeats=1), scripted(2)  # Neither pays for loading code or starting workers.
            ours, theirs = time_call(fit).seconds, time_call(partial(scripted, SCRIPTED)).seconds * 1000 / SCRIPTED
            # The script runs no further repeats and fits no other models.
            test = time_call(partial(fit, repeats=1, models=1)).seconds
            row(f"{name}, {protocol} protocol", theirs, test, theirs / test, ours, theirs / ours)


def whole_runs():
    header("Run", "Seconds", "Peak memory (MB)")
    folder = data_folder() / "tumours"
    with tempfile.TemporaryDirectory() as out:
        commands = {
            "fit": [folder / "prostate.tsv.gz", "--labels", folder / "prostate_labels.tsv"],
            "predict": [f"{out}/fit/model.json", folder / "prostate_independent.tsv.gz"],
        }
        for name, arguments in commands.items():
            run = time_process(*KGICA, "diagnose", name, *arguments, "--out", f"{out}/{name}", "--quiet", "--no-report")
            row(f"kgica diagnose {name}, prostate", run.seconds, run.peak_mb)
    big = simulate_tumours(dict.fromkeys("ABCDE", 100), genes=20_000, markers=30)
    fit = time_call(lambda: fit_diagnosis(big.expression, big.labels))
    row("fit_diagnosis, 20,000 genes x 500 samples, 5 classes", fit.seconds, "")
    row("predict_diagnosis, the same", time_call(lambda: predict_diagnosis(fit.value, big.expression)).seconds, "")


if __name__ == "__main__":
    permutation_tests()
    whole_runs()

import numpy as np
import pytest

import kgica_dask
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.simulate.promoters import simulate_promoters
from kgica_dask.simulate.timecourse import simulate_timecourse
from kgica_dask.simulate.tumours import simulate_tumours

# Names that HTML, matplotlib's mathematics and its legends would each misread. Every name gets one of them.
AWKWARD = ["<script>", "</script><img src=x>", r"$\bad{$", "_hidden", "a&amp b", "{{7*7}}"]


def awkward(names):
    return {name: f"{AWKWARD[at % len(AWKWARD)]}{at // len(AWKWARD) or ''}" for at, name in enumerate(names)}


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """A small result of each analysis, in which the top gene is named <script> and the others are as awkward."""
    folder = tmp_path_factory.mktemp("inputs")
    simulated = simulate_expression(600, 12, n_modules=3, module_size=40, n_known=16, signal=2)
    matrix = simulated.expression.to_pandas()
    names = awkward(dict.fromkeys([*simulated.hidden, *matrix.index]))
    matrix = matrix.rename(index=names, columns=awkward(matrix.columns))
    known, hidden = ([names[gene] for gene in genes] for genes in (simulated.known, simulated.hidden))
    sheet = matrix.columns.to_frame(index=False, name="sample").assign(
        time=np.tile([0, 1, 2, 4, 8, 24], 2), group=np.repeat(AWKWARD[2:4], 6)
    )
    quick = {"restarts": 2, "max_clusters": 3, "components": 3, "folds": 4, "permutations": 99}
    rank = kgica_dask.rank_genes(
        matrix, [*known, "<b>lost"], test=hidden, samples=sheet, time="time", group="group", repeats=2, **quick
    )
    sets = {AWKWARD[at]: [names[gene] for gene in module] for at, module in enumerate(simulated.modules)}

    plain = [gene for gene in matrix.index if " " not in gene]
    simulate_promoters(plain, hidden, length=300, n_motifs=8).write(folder / "promoters.fa", folder / "motifs.jaspar")
    motifs = kgica_dask.scan_motifs(folder / "promoters.fa", folder / "motifs.jaspar")
    motifs = motifs.assign_coords(name=("motif", np.array(list(awkward(motifs["name"].values).values()), object)))

    course, times = simulate_timecourse(200, groups=("a", "b"), responders=30, missing=0.02)
    times["group"] = times["group"].map({"a": AWKWARD[2], "b": AWKWARD[3]})
    tumours = simulate_tumours({AWKWARD[0]: 12, AWKWARD[2]: 12, AWKWARD[3]: 10}, genes=200, effect=2)
    expression = tumours.expression.rename(index=awkward(dict.fromkeys([*tumours.markers, *tumours.expression.index])))
    second = simulate_tumours({AWKWARD[0]: 6, AWKWARD[2]: 6, AWKWARD[3]: 6}, genes=200, effect=2, cohort=1)
    other = second.expression.set_axis(expression.index)
    fit = kgica_dask.fit_diagnosis(expression, tumours.labels, repeats=2, folds=4, permutations=20)
    return {
        "rank": rank,
        "modes": kgica_dask.find_modes(matrix, samples=sheet, gene_sets=sets, restarts=3, max_clusters=2, components=3),
        "pathways": kgica_dask.enrich_gene_sets(hidden, sets, background=list(matrix.index)),
        "studies": kgica_dask.rank_genes({"<script>": matrix, "half": matrix.iloc[:, ::2] + 1}, known, **quick),
        "validated": kgica_dask.fit_diagnosis(
            expression, tumours.labels, validate=other, validate_labels=second.labels, repeats=1, permutations=0
        ),
        "screen": kgica_dask.screen_gene_sets(matrix, sets, **quick),
        "enrich": kgica_dask.enrich_motifs(rank, motifs, sizes=[20, 40], permutations=500),
        "timecourse": kgica_dask.analyse_timecourse(
            course.rename(index=awkward(course.index)), times, time="time", group="group", bootstraps=20
        ),
        "diagnose": fit,
        "predict": kgica_dask.predict_diagnosis(fit, expression, tumours.labels),
    }

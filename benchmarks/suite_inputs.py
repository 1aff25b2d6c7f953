"""Simulated inputs of every size for the suite, from seeds that nothing else uses."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.simulate.promoters import simulate_promoters
from kgica_dask.simulate.studies import simulate_studies
from kgica_dask.simulate.tumours import simulate_tumours

SEED = 7301


@dataclass(frozen=True)
class Size:
    genes: int = 6000
    samples: int = 24
    pool: int = 100
    sets: int = 50
    motifs: int = 200
    patients: int = 80
    options: dict = field(default_factory=dict)
    """Settings of `rank`."""
    ranking_only: bool = False


_SHAPE = Size(ranking_only=True)
SIZES = {
    "small": Size(genes=600, samples=12, pool=30, sets=10, motifs=20, patients=30),
    "usual": Size(),
    "tenfold": Size(genes=60_000),
    "2,000 samples": replace(_SHAPE, samples=2000),
    "300 genes": replace(_SHAPE, genes=300, pool=20),
    "pool of 15": replace(_SHAPE, pool=15),
    "pool of 2,000": replace(_SHAPE, pool=2000),
    "30 components": replace(_SHAPE, samples=60, options={"components": 30}),
    "50 clusters": replace(_SHAPE, options={"max_clusters": 50}),
}


def write_inputs(size: Size, folder: Path) -> None:
    module = max(size.pool * 5 // 4, size.genes // 50)
    planted = simulate_expression(
        size.genes,
        size.samples,
        n_modules=min(4, size.genes // module),
        module_size=module,
        n_known=size.pool,
        signal=0.7,
        seed=SEED,
    )
    table = planted.expression.to_pandas()
    table.to_csv(folder / "expression.tsv", sep="\t", float_format="%.3f")
    (folder / "known.txt").write_text("\n".join(planted.known))
    if size.ranking_only:
        return
    pd.DataFrame({"time": np.arange(size.samples) % 6}, table.columns).to_csv(folder / "sheet.csv")
    rng = np.random.default_rng(SEED)
    sets = [*(genes[:100] for genes in planted.modules)]
    sets += [rng.choice(table.index, rng.integers(30, 200), replace=False) for _ in range(size.sets - len(sets))]
    (folder / "sets.gmt").write_text("".join("\t".join([f"set{i}", "", *genes]) + "\n" for i, genes in enumerate(sets)))
    promoters = simulate_promoters(table.index, planted.modules[0], length=1000, n_motifs=size.motifs, seed=SEED)
    promoters.write(folder / "promoters.fa", folder / "matrices.jaspar")
    tumours = simulate_tumours(dict.fromkeys(("normal", "tumour"), size.patients // 2), genes=size.genes, seed=SEED)
    tumours.expression.to_csv(folder / "tumours.tsv", sep="\t")
    tumours.labels.to_csv(folder / "labels.tsv", sep="\t")
    several = simulate_studies(3, size.genes, seed=SEED)
    (folder / "studies").mkdir()
    for name, matrix in several:
        matrix.to_pandas().to_csv(folder / "studies" / f"{name}.tsv", sep="\t", float_format="%.3f")
    (folder / "studies_known.txt").write_text("\n".join(several.known))

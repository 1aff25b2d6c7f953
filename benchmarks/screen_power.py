"""One true set among 15,000 random ones: the q-value that it reaches, and the share of the others at p < 0.05.

python -m benchmarks.screen_power
"""

import numpy as np

from kgica_dask import screen_gene_sets
from kgica_dask.simulate.expression import simulate_expression

N_SETS = 15_000


def main() -> None:
    planted = simulate_expression(3000, 24, n_modules=1, module_size=60, n_known=20, signal=1.5)
    genes, rng = planted.expression["gene"].values, np.random.default_rng(0)
    sets = {f"random {number}": rng.choice(genes, 12, replace=False) for number in range(N_SETS - 1)}
    result = screen_gene_sets(planted.expression, sets | {"true": planted.known}, repeats=1, folds=3)
    true = result.sel(gene_set="true")
    print(f"The true set: AUC {true['auc']:.3f}, q = {true['q_value']:.4f}, {true['permutations'].item():,} draws.")
    others = result["p_value"].drop_sel(gene_set="true").values
    for level in (0.05, 0.001, 0.0001):
        print(f"Others at p < {level}: {np.sum(others < level)}, where chance gives {level * len(others):.1f}.")
    print(f"Sets at q < 0.05: {result.attrs['summary']['n_significant']}.")


if __name__ == "__main__":
    main()

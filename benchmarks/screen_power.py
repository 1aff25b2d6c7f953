"""One true set among 15,000 random ones: the q-value that it reaches, and the share of the others at p < 0.05.

python -m benchmarks.screen_power
"""

import numpy as np

from kgica_dask import screen_gene_sets
from kgica_dask.simulate.expression import simulate_expression

N_SETS = 15_000


def main() -> None:
    planted = simulate_expression(2000, 20, n_modules=1, module_size=20, n_known=12, signal=2)
    genes, rng = planted.expression["gene"].values, np.random.default_rng(0)
    sets = {f"random {number}": rng.choice(genes, 12, replace=False) for number in range(N_SETS - 1)}
    result = screen_gene_sets(planted.expression, sets | {"true": planted.known}, repeats=1, folds=3)
    true = result.sel(gene_set="true")
    print(f"The true set: AUC {true['auc']:.3f}, q = {true['q_value']:.4f}, {true['permutations'].item():,} draws.")
    print(f"Others at p < 0.05: {np.mean(result['p_value'].values < 0.05):.1%}.")
    print(f"Sets at q < 0.05: {result.attrs['summary']['n_significant']}.")


if __name__ == "__main__":
    main()

"""A small simulated study with every kind of input."""

from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.simulate.promoters import simulate_promoters


def write_inputs(folder, genes=1500):
    study = simulate_expression(genes, 24, n_modules=3, module_size=80, n_known=30)
    study.expression.to_pandas().to_csv(folder / "matrix.tsv", sep="\t", float_format="%.4f")
    (folder / "first.txt").write_text("\n".join(study.known))
    (folder / "second.txt").write_text("\n".join(study.modules[1][:30]))
    (folder / "sets.gmt").write_text(
        "".join(f"set{n}\t\t" + "\t".join(each[:30]) + "\n" for n, each in enumerate(study.modules))
    )
    rows = [f"{name}\t{n // 4}\t{'ab'[n % 2]}\n" for n, name in enumerate(study.expression["sample"].values)]
    (folder / "sheet.tsv").write_text("sample\thour\tclass\n" + "".join(rows))
    promoters = simulate_promoters(study.expression["gene"].values, study.modules[0], length=300)
    promoters.write(folder / "promoters.fa", folder / "matrices.jaspar")
    return folder


BATCH = """
[datasets.cells]
expression = "matrix.tsv"
components = 3
max_clusters = 3
restarts = 2
repeats = 2

[pools]
first = "first.txt"
second = "second.txt"

[motifs.tfs]
promoters = "promoters.fa"
matrices = "matrices.jaspar"

[[rank]]

[[enrich]]
pools = ["first"]
sizes = [50]
permutations = 4000

[[screen]]
gene_sets = "sets.gmt"
permutations = 99

[[timecourse]]
samples = "sheet.tsv"
time = "hour"
bootstraps = 20

[[diagnose]]
labels = "sheet.tsv"
label_column = "class"
permutations = 5
peers = false
"""

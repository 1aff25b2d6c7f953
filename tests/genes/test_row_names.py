"""Every id of a row is a name for it, and the rows that one name matches are one gene."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from kgica_dask import rank_genes, screen_gene_sets
from kgica_dask.genes.identifiers import GeneIndex

SYMBOLS = [f"{a}{b}K{number}" for a, b, number in product("ABCDE", "LMNP", (1, 2, 3))]
ENSEMBL = [f"ENSG{7 * at:011}" for at in range(60)]
ENTREZ = [str(900 + 13 * at) for at in range(60)]


def twice(names):
    return [name for name in names for _ in range(2)]


def rows_of(index, name):
    return index.match([name]).rows.tolist()


@pytest.mark.parametrize("genes", [SYMBOLS, [f"G{at}" for at in range(60)], ENSEMBL])
@pytest.mark.parametrize("probe", ["{}_at", "p{}", "ILMN_1{:06}", "79{:05}"])
@pytest.mark.parametrize("heading", ["NAME", "symbol", "anything"])
@pytest.mark.parametrize("genes_first", [True, False])
def test_probes_of_a_gene_are_one_gene_under_any_heading(genes, probe, heading, genes_first):
    columns = [twice(genes), [probe.format(at) for at in range(120)]]
    ids, other = columns if genes_first else columns[::-1]
    index = GeneIndex(ids, columns={heading: other})
    assert index.labels == twice(genes)
    assert rows_of(index, genes[3]) == rows_of(index, probe.format(7)) == [6, 7]
    assert index.groups(np.arange(120)).tolist() == twice(range(60))


def test_probes_under_name_do_not_make_noise_a_signal():
    rng = np.random.default_rng(3)
    noise = pd.DataFrame(rng.normal(8, 1, (60, 8)), SYMBOLS).add_prefix("s")
    probes = pd.concat([noise, noise - rng.uniform(0.01, 0.05, noise.shape)])
    probes.insert(0, "NAME", [f"{at}_at" for at in range(120)])
    options = {"restarts": 1, "permutations": 19, "repeats": 1}
    plain, probed = (rank_genes(each, SYMBOLS[:12], **options).attrs["summary"] for each in (noise, probes))
    assert (probed["n_genes"], probed["n_known"], probed["auc"]) == (60, 12, plain["auc"])
    plain, probed = (screen_gene_sets(each, {"set": SYMBOLS[:12]}, **options) for each in (noise, probes))
    assert probed["auc"].item() == plain["auc"].item()


@pytest.mark.parametrize(
    "form",
    [
        "{ensembl}|{symbol}",
        "{symbol}|{ensembl}.4|{entrez}",
        "{symbol}_{ensembl}",
        "{ensembl}.2:{symbol}",
        "{ensembl} {symbol}",
        "{symbol} ({ensembl})",
        "{symbol}..{entrez}.",
        "{symbol}_{entrez}",
        "gene-{symbol}",
        "GRCh38___{symbol}",
        "{symbol}:protein_coding",
        "{ensembl}_{symbol}_protein_coding",
        "{ensembl};{symbol};protein_coding",
        "{symbol}/{ensembl}",
        "sp|P{entrez:0>5}|{symbol}",
        "MSTRG.{entrez}|{symbol}",
        "ENST{entrez:0>11}.1|{ensembl}.1|-|-|{symbol}-201|{symbol}|900|protein_coding|",
    ],
)
def test_each_part_of_a_compound_id_is_a_name(form):
    ids = [form.format(symbol=a, ensembl=b, entrez=c) for a, b, c in zip(SYMBOLS, ENSEMBL, ENTREZ, strict=True)]
    index = GeneIndex(ids)
    assert index.labels == SYMBOLS
    assert rows_of(index, SYMBOLS[5]) == rows_of(index, ids[5]) == [5]
    assert rows_of(index, ENSEMBL[5]) == ([5] if "ensembl" in form else [])
    assert rows_of(index, "protein_coding") == []


@pytest.mark.parametrize("form", ["{}_s_at", "ILMN_{}", "HGNC:{}", "contig7_{}", "LOC100137047-{}"])
def test_the_number_in_a_probe_is_no_entrez_id(form):
    index = GeneIndex([*map(form.format, ENTREZ)])
    assert index.symbols is None
    assert rows_of(index, ENTREZ[1]) == []


def test_ids_whose_parts_are_no_genes():
    accessions = [f"{name[:2]}{10_000 + at // 2}_cds{at}_at" for at, name in enumerate(SYMBOLS)]
    species = [f"{name[:2].title()}cillus_kind{at}" for at, name in enumerate(SYMBOLS)]
    assert GeneIndex(accessions).symbols is GeneIndex(species).symbols is None


def test_a_word_in_many_lists_of_genes_is_none():
    ids = [f"{name};unknown" for name in SYMBOLS] + ENSEMBL
    assert GeneIndex(ids).labels == SYMBOLS + ENSEMBL


def test_columns_that_describe_genes_do_not_join_them():
    columns = {
        "where": [f"chr{1 + at % 22}" for at in range(60)],
        "band": [f"{1 + at // 2}q21.3" for at in range(60)],
        "type": ["protein_coding"] * 45 + ["lncRNA"] * 9 + ["miRNA"] * 3 + ["snRNA", "snoRNA", "rRNA"],
        "title": [f"kinase number {at // 2}" for at in range(60)],
        "size": [str(500 + at // 2) for at in range(60)],
        "flag": ["low", "low", "odd", "check"] + [""] * 56,
    }
    index = GeneIndex(ENSEMBL, columns=columns)
    assert index.labels == ENSEMBL
    assert not len(index.match(["chr1", "lncRNA", "500", "low"]).rows)
    index = GeneIndex(ENSEMBL, columns=columns | {"x": SYMBOLS, "Entrez": ENTREZ})
    assert index.labels == SYMBOLS
    assert rows_of(index, ENTREZ[9]) == [9]


def test_genes_of_one_family_or_contig_stay_apart():
    families = twice(f"PF{at:05}" for at in range(30))
    index = GeneIndex(ENSEMBL, columns={"domain": families})
    assert index.labels == ENSEMBL
    assert index.match(["PF00001"]).names("ambiguous") == ["PF00001"]
    on_contigs = [f"JAAXYZ{10_000_000 + at // 2}.1_{at % 2}" for at in range(60)]
    assert GeneIndex(on_contigs).labels == on_contigs


def test_transcripts_of_a_gene_without_a_symbol_are_one_gene():
    transcripts = [f"ENST{at:011}" for at in range(120)]
    index = GeneIndex(transcripts, columns={"a": twice(ENSEMBL), "b": twice(["", *SYMBOLS[1:]])})
    assert [rows_of(index, name) for name in ENSEMBL[:2]] == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("ids", "name", "rows"),
    [
        (["ENSG00000000001.4", "ENSG00000000002.1", "ENSG00000000001.5"], "ENSG00000000001.4", [0, 2]),
        (["ENSG00000000001.4", "ENSG00000000001.4_PAR_Y"], "ENSG00000000001", [0, 1]),
        (["TBCE", "NKX2-1", "TBCE-1", "NKX2-2", "TBCE-2"], "TBCE", [0, 2, 4]),
        (["TBCE", "NKX2-1", "NKX2-2"], "NKX2-1", [1]),
        (["HLA.A", "HLA.B"], "HLA-B", [1]),
        (["HLA-A", "HLA-B"], "HLA.B", [1]),
        (["X1007_s_at", "X2310009E13Rik"], "2310009E13Rik", [1]),
    ],
)
def test_spellings_of_one_gene(ids, name, rows):
    index = GeneIndex(ids)
    assert rows_of(index, name) == rows
    assert len(set(index.groups(np.array(rows)))) == 1
    assert len(set(index.groups(np.arange(len(ids))))) == len(ids) - len(rows) + 1


def test_nan_is_a_gene_unless_it_marks_gaps():
    assert rows_of(GeneIndex(ENSEMBL, columns={"name": ["nan", *SYMBOLS[1:]]}), "nan") == [0]
    assert GeneIndex(ENSEMBL, columns={"name": ["nan", "nan", *SYMBOLS[2:]]}).labels[:2] == ENSEMBL[:2]


def test_a_repeated_probe_of_two_genes_is_one_row_of_both():
    index = GeneIndex(["p1", *(f"p{at}" for at in range(1, 60))], columns={"symbol": SYMBOLS})
    assert rows_of(index, SYMBOLS[0]) == rows_of(index, SYMBOLS[1]) == rows_of(index, "p1") == [0, 1]

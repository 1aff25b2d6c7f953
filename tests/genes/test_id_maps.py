"""Renamed genes, and several maps together. The tables have HGNC's and NCBI's columns."""

import numpy as np
import pandas as pd
import pytest

from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings
from kgica_dask.genes.identifiers import GeneIndex

GENES = [
    ("BHLHE40", "8553", "ENSG00000134107", ["STRA13", "BHLHB2"], ["DEC1"]),
    ("CENPX", "201254", "ENSG00000169689", ["STRA13"], ["MHF2"]),
    ("TP53", "7157", "ENSG00000141510", [], ["LFS1", "MYC"]),
    ("MYC", "4609", "ENSG00000136997", [], []),
    ("EGFR", "1956", "ENSG00000146648", ["ERBB"], []),
]


def complete_set():
    yield [
        "hgnc_id",
        "symbol",
        "name",
        "status",
        "alias_symbol",
        "alias_name",
        "prev_symbol",
        "entrez_id",
        "ensembl_gene_id",
        "pubmed_id",
    ]
    for at, (symbol, entrez, ensembl, previous, aliases) in enumerate(GENES):
        lists = [f'"{"|".join(names)}"' for names in (aliases, ["a factor, long"], previous)]
        yield [f"HGNC:{at}", symbol, f"the {symbol} gene", "Approved", *lists, entrez, ensembl, GENES[at - 1][1][:4]]


def custom_download():
    heads = "HGNC ID,Approved symbol,Approved name,Status,Previous symbols,Alias symbols,NCBI Gene ID,Ensembl gene ID"
    yield heads.split(",")
    yield ["HGNC:9", "BHLHB2", "symbol withdrawn, see BHLHE40", "Symbol Withdrawn", "", "", "", ""]
    for at, (symbol, entrez, ensembl, previous, aliases) in enumerate(GENES):
        yield [f"HGNC:{at}", symbol, "a gene", "Approved", ", ".join(previous), ", ".join(aliases), entrez, ensembl]


def gene_info():
    yield [
        "#tax_id",
        "GeneID",
        "Symbol",
        "LocusTag",
        "Synonyms",
        "dbXrefs",
        "description",
        "Symbol_from_nomenclature_authority",
    ]
    for at, (symbol, entrez, ensembl, previous, aliases) in enumerate(GENES):
        links = f"MIM:{at}|HGNC:HGNC:{at}|Ensembl:{ensembl}"
        yield ["9606", entrez, symbol, "-", "|".join(previous + aliases) or "-", links, "a 5' gene", symbol]


@pytest.fixture(params=[complete_set, custom_download, gene_info])
def names(request, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(map("\t".join, request.param())))
    return tmp_path / "names.txt"


def prepared(ids, id_map):
    values = np.arange(len(ids))[:, None] + np.array([5.5, 6.25])
    return prepare_expression(pd.DataFrame(values, ids, ["a", "b"]), InputSettings(scale="log"), id_map=id_map)


def test_an_old_name_in_the_matrix_or_in_the_list(names):
    index = GeneIndex(["BHLHB2", "EGFR", "TP53", "OTHER"], names)
    assert index.labels == ["BHLHE40", "EGFR", "TP53", "OTHER"]
    found = [index.match([name]).rows.tolist() for name in ("BHLHE40", "BHLHB2", "DEC1", "8553", "ERBB", "MYC")]
    assert found == [[0], [0], [0], [0], [1], []]
    assert not index.unmapped.any()


def test_a_name_that_two_genes_had_is_ambiguous(names):
    assert GeneIndex(["STRA13", "TP53"], names).match(["BHLHE40", "CENPX"]).names("ambiguous") == ["BHLHE40", "CENPX"]
    assert GeneIndex(["BHLHE40", "TP53"], names).match(["STRA13"]).names("ambiguous") == ["STRA13"]


@pytest.mark.parametrize("column", [1, 2])
def test_a_matrix_of_entrez_or_ensembl_ids(names, column):
    assert GeneIndex([gene[column] for gene in GENES], names).labels == [gene[0] for gene in GENES]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("genes", [["BHLHB2", "BHLHE40", "TP53", "MYC"], ["8553", "8553", "7157", "4609"]])
def test_a_probe_map_together_with_a_table_of_names(names, step, genes):
    probes = ["1_at", "2_at", "3_at", "4_at", "5_at", "6_at", "AFFX-1_at"]
    probe_map = dict(zip(probes, [*genes, " /// ".join(genes[2:]), "---", genes[2]], strict=True))
    result = prepared(probes, [probe_map, names][::step])
    assert result.values["symbol"].to_series().to_dict() == {"2_at": "BHLHE40", "3_at": "TP53", "4_at": "MYC"}
    assert result.match_genes(["BHLHB2", "1_at", "LFS1"]).rows.tolist() == [0, 1]
    assert any("2 control probes" in note for note in result.notes)


def test_a_map_of_a_few_probes_keeps_the_others():
    assert len(prepared([f"{at}_at" for at in range(9)], {"1_at": "A", "2_at": "B"}).values) == 9


def test_absent_names_come_with_the_cure(names):
    assert "gene_info as --id-map" in GeneIndex(["BHLHB2", "MYC"]).match(["BHLHE40", "MYC"]).report("Known")
    assert "--id-map" not in GeneIndex(["MYC"], names).match(["BHLHE40", "MYC"]).report("Known")


def test_symbols_are_found_by_their_values():
    symbols = ["TP53", "MYC", "EGFR", "KRAS"]
    table = pd.DataFrame({"a": [*"1234"], "b": [f"NM_{at}" for at in range(4)], "c": symbols})
    assert GeneIndex("1234", table).labels == symbols
    table["c"] = [f"NM_1 // RefSeq // Homo sapiens a (big), gene ({each}), mRNA. // chr1" for each in symbols]
    assert GeneIndex("1234", table).labels == symbols


def test_a_transcript_whose_gene_has_no_symbol_keeps_that_gene():
    genes = ["ENSG00000000001", "ENSG00000000001", "ENSG00000000002", "ENSG00000000002"]
    table = pd.DataFrame({"transcript": [*"abcd"], "gene_id": genes, "gene_name": ["TP53", "TP53", "", ""]})
    index = GeneIndex("abcd", table)
    assert index.labels == ["TP53", "TP53", *genes[2:]]
    assert not index.unmapped.any()


def test_a_list_of_probes_finds_renamed_genes(names):
    for ids in (["BHLHB2", "MYC"], ["BHLHE40", "MYC"]):
        index = GeneIndex(ids, [{"1_at": "BHLHB2", "2_at": "MYC"}, names])
        assert index.labels == ["BHLHE40", "MYC"]
        assert index.match(["1_at"]).rows.tolist() == [0]


def test_a_map_of_other_ids_is_noted():
    assert "holds none of the matrix's ids" in GeneIndex(["x", "y"], {"p": "A"}).notes[0]

"""Layouts from public bug reports that concern names, sheets, sets and motifs."""

import pytest

from kgica_dask import InputError, read_expression
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings
from kgica_dask.genes.lists import read_gene_sets
from kgica_dask.motifs.annotation import read_annotation
from kgica_dask.motifs.matrices import read_matrices
from kgica_dask.reading.samples import read_labels, read_sample_sheet


@pytest.fixture(autouse=True)
def _in_the_folder(data, monkeypatch):
    monkeypatch.chdir(data / "reported")


@pytest.mark.parametrize(
    ("matrix", "known", "id_map"),
    [("entrez_ids.tsv", "known_symbols.txt", "gpl_clariom.txt"), ("excel_unicode_text.txt", "known_utf16.txt", None)],
)
def test_a_platform_without_symbols_and_unicode_text(matrix, known, id_map):
    prepared = prepare_expression(matrix, InputSettings(), id_map=id_map)
    assert len(prepared.match_genes(known).rows) == 12


@pytest.mark.parametrize(
    ("matrix", "sheet"),
    [
        ("plain.tsv", "idep_design.csv"),
        ("plain.tsv", "labels_cp1252.csv"),
        ("tcga_barcodes.tsv", "tcga_sample_labels.tsv"),
    ],
)
def test_sheets(matrix, sheet):
    assert read_labels(sheet, read_expression(matrix)["sample"].values).tolist() == ["ctl"] * 4 + ["trt"] * 4


def test_clinical_files():
    samples = read_expression("cbio_repeated_expression.txt")["sample"].values
    assert read_sample_sheet("cbio_clinical_sample.txt", samples)["PATIENT_ID"].nunique() == 8
    labels = read_labels("cbio_clinical_status.txt", samples, "DFS_STATUS")
    assert labels.value_counts().to_dict() == {"relapse": 12, "remission": 12}
    with pytest.raises(InputError, match="6 samples"):
        read_labels("tcga_not_available_labels.tsv", samples)


@pytest.mark.parametrize("name", ["decoupler_net.csv", "grnboost_adjacencies.tsv"])
def test_networks(name):
    assert {title: len(genes) for title, genes in read_gene_sets(name).items()} == {"TFA": 16, "TFB": 16}


@pytest.mark.parametrize(
    ("name", "count", "consensus"),
    [
        ("motif_per_file.zip", 3, "TGACGTCA"),
        ("four_positions.pcm", 1, "GATA"),
        ("homer.motif", 3, "TGACGTCA"),
        ("hocomoco.pcm", 1, "TGACGTCA"),
    ],
)
def test_motifs(name, count, consensus):
    matrices = read_matrices(name)
    assert len(matrices) == count
    assert "".join("ACGT"[at] for at in matrices[0].frequencies.argmax(axis=1)) == consensus


def test_annotations():
    assert list(read_annotation("gene_lines_for_some.gtf", [])) == ["ZQA1", "ZQA2", "ZQA3"]
    assert list(read_annotation("gene_without_id.gff3", [])) == ["ZQ_0001", "ZQA2", "ZQA3"]
    assert [locus.symbol for locus in read_annotation("flybase.gtf", []).values()] == ["ZQA1", "ZQA2", "ZQA3"]

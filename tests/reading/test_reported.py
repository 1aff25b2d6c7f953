"""Layouts from public bug reports. Each row is one of the matrices in reported/CASES.tsv, with its right result."""

import numpy as np
import pytest

from kgica_dask import InputError, fit_diagnosis, rank_genes, read_expression
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings


def prepared(path, **options):
    return prepare_expression(path, InputSettings.parse(options))


@pytest.mark.parametrize(
    ("file", "options", "first_sample", "first_value"),
    [
        ("cuffdiff_genes.count_tracking", {}, "ctl_1_count", 62.37),
        ("cuffdiff_genes.fpkm_tracking", {}, "ctl_1_FPKM", 5.64),
        ("limma_with_values.txt", {}, "ctl_1", 5.96),
        ("maxquant_peptide_counts.txt", {}, "LFQ intensity ctl_1", 1023000),
        ("maxquant_proteinGroups.txt", {"keep_samples": "LFQ*"}, "LFQ intensity ctl_1", 1023000),
        ("htseq_counts.tsv", {}, "ctl_1", 62),
        ("htseq_old_tallies.tsv", {}, "ctl_1", 62),
        ("tenx", {}, None, 62),
        ("dream5_no_sample_names.tsv", {"transpose": True}, "0", 5.96),
        ("excel_unicode_text.txt", {}, "ctl_1", 5.96),
        ("geo_cr_in_characteristic.txt", {}, "GSM990000", 5.96),
    ],
)
def test_sixty_genes_in_eight_samples(data, file, options, first_sample, first_value):
    matrix = read_expression(data / "reported" / file, **options)
    assert (matrix.shape, matrix.values[0, 0]) == ((60, 8), first_value)
    assert first_sample in (None, matrix["sample"].values[0])


@pytest.mark.parametrize(
    ("file", "known", "options"),
    [
        ("noise_symbol_then_probe.tsv", "symbols", {}),
        ("fly_symbol_column.tsv", "fly", {}),
        ("prepde_middle_row_plain.csv", "symbols", {}),
        ("prepde_mstrg.csv", "symbols", {}),
        ("prepde_ensembl_bar_symbol.csv", "ensembl", {}),
        ("cbio_counts.txt", "entrez", {}),
        ("make_names.csv", "hyphens", {}),
        ("maxquant_proteinGroups.txt", "symbols", {"keep_samples": "LFQ*"}),
        ("maxquant_peptide_counts.txt", "symbols", {}),
        ("cuffdiff_genes.fpkm_tracking", "symbols", {}),
        ("gtex_tissue_13.gct", "symbols", {}),
        ("homer_analyzeRepeats.txt", "symbols", {}),
        ("numbered_var.h5ad", "symbols", {}),
        ("made_unique.h5ad", "symbols", {}),
        ("symbols_with_gene_ids.h5ad", "ensembl", {}),
        ("gencode_transcript_bars.tsv", "symbols", {}),
        ("tenx", "symbols", {}),
    ],
)
def test_twelve_known_genes_in_twelve_rows(data, file, known, options):
    result = prepared(data / "reported" / file, **options)
    match = result.match_genes(data / f"reported/known_{known}.txt")
    assert len(match.names("matched")) == len(match.rows) == len(set(result.groups[match.rows])) == 12
    assert result.values.sizes["sample"] == 8
    assert "ZQA1-1" not in np.delete(result.values["gene"].values, match.rows)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("maxquant_proteinGroups.txt", "several kinds.*LFQ intensity"),
        ("gdc_star_one_sample.tsv", "several kinds, such as units"),
        ("atlas_quartiles.tsv", "several numbers"),
        ("identical_rows.tsv", "All genes are alike"),
    ],
)
def test_refusals(data, file, message):
    with pytest.raises(InputError, match=message):
        prepared(data / "reported" / file)


def test_probes_under_name_leak_nothing(data):
    results = [
        rank_genes(
            data / f"reported/noise_symbol_{file}.tsv", data / "reported/known_symbols.txt", method="correlation"
        )
        for file in ("only", "then_probe")
    ]
    assert results[1].sizes["gene"] == 150
    assert results[1].attrs["summary"]["auc"] == results[0].attrs["summary"]["auc"]
    assert results[1].attrs["summary"]["top_candidates"] == results[0].attrs["summary"]["top_candidates"]


def test_the_other_cases(data):
    folder = data / "reported"
    assert read_expression(folder / "gtex_tissue_13.gct")["gene"].values[0] == "ENSG00090000000.4"
    assert len(prepared(folder / "htseq_old_tallies.tsv").values) == 55
    proteins = prepared(folder / "lfq_only.tsv")
    zeros = read_expression(folder / "lfq_only.tsv").sortby("gene") == 0
    assert (proteins.scale, bool(zeros.any())) == ("intensity", True)
    np.testing.assert_array_equal(proteins.values.isnull(), zeros)
    series = read_expression(folder / "geo_cr_in_characteristic.txt")
    assert list(series["class"].values) == ["ctl"] * 4 + ["trt"] * 4
    model = fit_diagnosis(folder / "htseq_counts.tsv", folder / "labels.tsv", permutations=0, repeats=1, peers=False)
    assert not any(gene.startswith("__") for gene in model["gene"].values)

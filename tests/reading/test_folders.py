"""Folders with a file for each sample."""

import numpy as np
import pandas as pd
import pytest

from kgica_dask import InputError, import_expression, read_expression
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings
from kgica_dask.reading.folders import is_one_matrix

RNG = np.random.default_rng(2)
COUNTS = pd.DataFrame(RNG.poisson(RNG.lognormal(4, 1.5, (40, 1)), (40, 3)), columns=["ko_1", "ko_2", "wt_1"])
COUNTS.index = [f"ENST{number:011}.1" for number in range(40)]
STAR = "N_unmapped\t9\t9\t9\nN_multimapping\t8\t8\t8\nN_noFeature\t7\t90000\t7\nN_ambiguous\t6\t6\t6\n"


def table(ids, header=True, **columns):
    return pd.DataFrame(columns, COUNTS.index).rename_axis(ids).to_csv(sep="\t", header=header)


def rsem(counts, ids="gene_id"):
    return table(ids, other="x", length=900.0, effective_length=750.5, expected_count=counts, TPM=1.5, FPKM=2.5)


PROGRAMS = {
    "salmon": lambda name, counts: {
        f"{name}/quant.sf": table("Name", Length=900, EffectiveLength=750.5, TPM=counts / 7, NumReads=counts),
        f"{name}/cmd_info.json": "{}",
        f"{name}/aux_info/ambig_info.tsv": "UniqueCount\tAmbigCount\n1\t2\n3\t4\n",
    },
    "kallisto": lambda name, counts: {
        f"{name}/abundance.tsv": table("target_id", length=900, eff_length=750.5, est_counts=counts, tpm=counts / 7)
    },
    "RSEM": lambda name, counts: {
        f"{name}.genes.results": rsem(counts),
        f"{name}.isoforms.results": rsem(counts + 1, "transcript_id"),
    },
    "STAR, reverse strand": lambda name, counts: {
        f"{name}ReadsPerGene.out.tab": STAR + table("", False, a=counts + 3, b=counts // 50, c=counts),
        f"{name}Log.final.out": "  Started job on |\tJan 04\n  Number of input reads |\t100\n\n  UNIQUE READS:\n",
        f"{name}SJ.out.tab": "chr1\t10\t20\t1\t1\t0\t5\t0\t30\n" * 5,
    },
    "STAR, no strand": lambda name, counts: {
        f"{name}/ReadsPerGene.out.tab": STAR + table("", False, a=counts, b=counts // 2, c=counts // 2)
    },
    "GDC": lambda name, counts: {
        f"{name}.rna_seq.star_gene_counts.tsv": "# gene-model: v36\n"
        + table("gene_id", unstranded=counts, stranded_first=1, stranded_second=1, tpm_unstranded=0.5).replace(
            "\n", "\n" + STAR.replace("\n", "\t\n"), 1
        )
    },
    "HTSeq": lambda name, counts: {
        f"{name}_counts.txt": table("", False, a=counts) + "__no_feature\t99999\n",
        "samples.txt": "sample\tgroup\nko_1\tko\nko_2\tko\nwt_1\twt\n",
    },
    "featureCounts": lambda name, counts: {
        f"{name}.txt": "# Program:featureCounts\n" + table("Geneid", Chr="1", Start=5, Length=900, **{name: counts}),
        f"{name}.txt.summary": f"Status\t{name}\nAssigned\t100\nUnassigned_Unmapped\t3\n",
    },
}


def write(folder, program):
    for name, counts in COUNTS.items():
        for path, text in PROGRAMS[program](name, counts).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
    return folder


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_folder_of_samples_is_a_matrix(tmp_path, program):
    assert is_one_matrix(write(tmp_path, program))
    matrix = read_expression(tmp_path)
    assert (list(matrix["gene"].values), list(matrix["sample"].values)) == (list(COUNTS.index), list(COUNTS))
    np.testing.assert_array_equal(matrix, COUNTS)
    assert read_expression(tmp_path, drop_samples="ko*").shape == (40, 1)


@pytest.mark.parametrize("imported", [False, True])
def test_transcripts_are_summed_through_the_map(tmp_path, imported):
    source = write(tmp_path / "quant", "salmon")
    if imported:
        import_expression(source, source := tmp_path / "quant.zarr")
    genes = {name.partition(".")[0]: f"GENE{chr(65 + at // 4)}" for at, name in enumerate(COUNTS.index)}
    result = prepare_expression(source, InputSettings(scale="log"), id_map=genes)
    np.testing.assert_array_equal(result.values, COUNTS.groupby(list(genes.values())).sum())
    assert result.match_genes(["GENEC"]).rows.tolist() == [2]
    np.testing.assert_allclose(result.traits["length"], 750.5)


def test_rows_may_come_in_another_order_but_must_be_the_same(tmp_path):
    write(tmp_path, "HTSeq")
    lines = (path := tmp_path / "ko_2_counts.txt").read_text().splitlines(keepends=True)
    path.write_text("".join(lines[7:] + lines[:7]))
    np.testing.assert_array_equal(read_expression(tmp_path), COUNTS)
    for damaged, message in (("".join(lines[:30]), "other rows"), ("", "empty")):
        path.write_text(damaged)
        with pytest.raises(InputError, match=f"ko_2_counts.txt .*{message}"):
            read_expression(tmp_path)


@pytest.mark.parametrize("heads", [["a", "b", "c"], ["a_TPM", "b_TPM", "c_TPM"], ["0", "5", "10"]])
def test_a_folder_of_studies_is_not_one_matrix(tmp_path, heads):
    for study in ("one", "two"):
        COUNTS.set_axis(heads, axis=1).rename_axis("gene").to_csv(tmp_path / f"{study}.tsv", sep="\t")
        (tmp_path / f"{study}_labels.tsv").write_text("sample\tclass\na\t0\nb\t1\nc\t1\n")
    assert not is_one_matrix(tmp_path)
    with pytest.raises(InputError, match="is a folder"):
        read_expression(tmp_path)

"""Which columns are samples. Each table holds the same six samples, or is refused."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from kgica_dask import InputError, import_expression, read_expression
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings

RNG = np.random.default_rng(3)
SHAPE = (80, 6)
NAMES = ["wt_1", "wt_2", "wt_3", "ko_1", "ko_2", "ko_3"]
GENES = pd.Index([f"GENE{number}A" for number in range(80)], name="gene")


def frame(values, names=NAMES):
    return pd.DataFrame(values, GENES, names).round(3)


LOGS = frame(RNG.normal(8, 2, (80, 1)) + RNG.normal(0, 0.4, SHAPE))
COUNTS = frame(RNG.poisson(2 ** (LOGS - 2)))
TPM = frame(2 ** (1.5 * LOGS - 10))
RATIOS = frame(RNG.normal(0, 1, SHAPE))
P = frame(RNG.random(SHAPE))
SPREAD = frame(RNG.gamma(8, 0.04, SHAPE))


def families(*, interleaved=True, **tables):
    """Keywords are patterns with X for the sample, and with _ for any separator."""
    parts = [table.rename(columns=lambda name, key=key: key.replace("X", name)) for key, table in tables.items()]
    joined = pd.concat(parts, axis=1)
    return joined.iloc[:, np.arange(joined.shape[1]).reshape(-1, 6).T.ravel()] if interleaved else joined


def beside(table, **columns):
    return table.assign(**columns)[[*columns, *table]]


def noise(low, high, digits=2):
    return RNG.uniform(low, high, 80).round(digits)


@pytest.fixture
def read(tmp_path):
    def save_and_read(table, **options):
        table.to_csv(tmp_path / "matrix.tsv", sep="\t")
        return read_expression(tmp_path / "matrix.tsv", **options)

    return save_and_read


ONE_KIND = {
    "variances": (families(X_count=TPM, X_count_variance=TPM**2 / 20 + TPM, X_count_uncertainty_var=0 * TPM), TPM),
    "bounds": (families(X_FPKM=TPM, X_conf_lo=TPM * 0.7, X_conf_hi=TPM * 1.4), TPM),
    "bounds with other words": (families(X=TPM, X_unten=TPM * 0.7, X_oben=TPM * 1.4), TPM),
    "detection": (families(**{"X.AVG_Signal": 2**LOGS, "X.Detection Pval": P}), 2**LOGS),
    "probabilities with another word": (families(X_wert=LOGS, X_guete=P), LOGS),
    "deviations": (families(X=LOGS, X_SD=SPREAD), LOGS),
    "deviations of ratios": (families(X_ratio=RATIOS, X_se=SPREAD), RATIOS),
    "errors with another word, in blocks": (families(X=LOGS, fehler_X=SPREAD * 4, interleaved=False), LOGS),
    "means and errors": (families(mean_X=LOGS, sem_X=SPREAD), LOGS),
    "scores": (families(X_tpm=TPM, X_z=RATIOS), TPM),
    "peptides": (families(Peptides_X=COUNTS % 9, LFQ_intensity_X=1000 * COUNTS), 1000 * COUNTS),
    "beads": (families(X_Signal=LOGS, X_n=COUNTS % 20 + 9), LOGS),
    "limma": (
        beside(RATIOS, **{"logFC": noise(-2, 2), "CI.L": noise(-3, 0), "t": noise(-9, 9), "P.Value": P.wt_1}),
        RATIOS,
    ),
    "DESeq2": (beside(COUNTS, baseMean=COUNTS.mean(axis=1), log2FoldChange=noise(-2, 2), padj=P.wt_1), COUNTS),
    "unknown statistics": (beside(LOGS, Moran=noise(-1, 1), kME=noise(0, 1), Wald=noise(0, 90)), LOGS),
    "unknown statistics, last": (LOGS.assign(Score=noise(0, 300), pI=noise(3, 4)), LOGS),
    "a length by another name": (beside(COUNTS, bp=noise(400, 9000, 0)), COUNTS),
    "a total by another name": (COUNTS.assign(Gesamt=COUNTS.sum(axis=1)), COUNTS),
    "extremes": (LOGS.assign(min=LOGS.min(axis=1), max=LOGS.max(axis=1), sd=LOGS.std(axis=1)), LOGS),
    "extremes and sums of counts": (COUNTS.assign(max=COUNTS.max(axis=1), Total=COUNTS.sum(axis=1)), COUNTS),
    "a mean by another name": (beside(LOGS, Moyenne=LOGS.mean(axis=1)), LOGS),
    "peptides that follow the intensity": (beside(TPM * 1e5 + 0.5, N_Sequences=np.ceil(LOGS.wt_1)), TPM * 1e5 + 0.5),
    "a sample without its deviation": (
        families(X_v=LOGS, X_sd=SPREAD).drop(columns="ko_3_sd").rename(columns={"ko_3_v": "pool"}),
        LOGS,
    ),
    "coverage": (families(cov_X=TPM * 3 * RNG.uniform(0.9, 1.1, SHAPE), FPKM_X=TPM), TPM),
    "numbered probabilities": (
        families(X=TPM, _X=P).rename(columns=lambda name: f"P.{NAMES.index(name[1:])}" if name[0] == "_" else name),
        TPM,
    ),
    "components": (LOGS.assign(PC1=RATIOS.wt_1, PC2=RATIOS.wt_2), LOGS),
    "a score in the middle": (LOGS.assign(Score=noise(0, 300))[[*NAMES[:3], "Score", *NAMES[3:]]], LOGS),
    "several contrasts": (
        pd.concat(
            [COUNTS, families(X_effect=RATIOS, X_wald=3 * RATIOS, X_padj=P).rename(columns="c{}".format)], axis=1
        ),
        COUNTS,
    ),
    "lists of numbers": (beside(COUNTS, Peptides=["5;2", "1", "2", "3"] * 20), COUNTS),
    "a summed intensity": (beside(families(iBAQ_X=TPM), iBAQ=TPM.sum(axis=1) * 1.1), TPM),
}


@pytest.mark.parametrize("how", ONE_KIND)
def test_the_family_that_is_expression_is_taken(read, how):
    table, expected = ONE_KIND[how]
    matrix = read(table)
    np.testing.assert_allclose(matrix, expected)
    assert "not measurements" in matrix.attrs["notes"][0]


SEVERAL_KINDS = {
    "counts and TPM": families(X_count=COUNTS, X_tpm=TPM),
    "TPM and FPKM": families(TPM_X=TPM, FPKM_X=TPM * 0.8, interleaved=False),
    "before and after normalising": families(Intensity_X=TPM * 1.1, LFQ_intensity_X=TPM),
    "two estimates of one unit": families(Intensity_X=TPM, MaxLFQ_Intensity_X=TPM * RNG.lognormal(0, 0.3, SHAPE)),
    "scaled, with other words": families(X_vorher=TPM, X_nachher=TPM * [0.7, 1.2, 0.8, 1.3, 0.9, 1.1]),
    "raw and normalised": families(X_raw=COUNTS, X_norm=COUNTS * RNG.uniform(0.7, 1.3, 6)),
    "logged and not": families(X_lin=2**LOGS, X_lg=LOGS),
    "two studies": pd.concat(
        [COUNTS, LOGS.set_axis([f"GSM{number}" for number in range(6)], axis=1).iloc[:, :5]], axis=1
    ),
    "the same names twice": pd.concat([COUNTS, LOGS], axis=1),
    "other names": pd.concat([COUNTS, TPM.set_axis(list("ACDEGH"), axis=1)], axis=1),
    "one sample's units": COUNTS.set_axis(["unstranded", "first", "second", "tpm_un", "fpkm_un", "fpkm_uq"], axis=1),
}


@pytest.mark.parametrize("how", SEVERAL_KINDS)
def test_several_kinds_of_expression_need_a_choice(read, how):
    with pytest.raises(InputError, match=r"several kinds.*keep_samples"):
        read(SEVERAL_KINDS[how])
    assert read(SEVERAL_KINDS[how], keep_samples="*").shape == SEVERAL_KINDS[how].shape


def test_a_pattern_picks_a_family(read):
    np.testing.assert_allclose(read(SEVERAL_KINDS["counts and TPM"], keep_samples="*_tpm"), TPM)
    np.testing.assert_allclose(read(SEVERAL_KINDS["counts and TPM"], drop_samples="*_tpm"), COUNTS)


def replicate(table, shift=0.0):
    return frame(table + shift + RNG.normal(0, 0.3, SHAPE))


ALL_SAMPLES = {
    "tumours and normals": families(X_tumor=LOGS, X_norm=replicate(LOGS)),
    "a group that is named like a unit": families(signal_X=LOGS, mock_X=replicate(LOGS)),
    "copies": families(X=LOGS, X_again=LOGS),
    "a shifted batch": families(b1_X=LOGS, b2_X=frame(LOGS.mean(axis=1).to_numpy()[:, None] + 3 + RATIOS / 3)),
    "a shallow run": families(deep_X=COUNTS * 10, shallow_X=frame(RNG.poisson(COUNTS))),
    "a shallow run, with a unit": families(X_a_counts=COUNTS * 10, X_b_counts=frame(RNG.poisson(COUNTS))),
    "single and paired ends": families(X_SE=LOGS, X_PE=replicate(LOGS)),
    "sleep deprivation": families(X_SD=COUNTS, X_rest=frame(RNG.poisson(COUNTS))),
    "sleep deprivation, sequenced deeper": families(X_SD=frame(RNG.poisson(4 * COUNTS)), X_rest=COUNTS),
    "ratios to the first time": families(t0_X=0 * RATIOS, t1_X=RATIOS, t2_X=replicate(RATIOS)),
    "a quiet control": families(mock_X=RATIOS / 10, heat_X=replicate(RATIOS)),
    "names like statistics": LOGS.set_axis(["AR_full_length", "SE", "CV", "a", "c", "d"], axis=1),
    "names like statistics, in ratios": RATIOS.set_axis(["SD_1", "SD_2", "SD_3", "NS_1", "NS_2", "NS_3"], axis=1),
    "one strain": families(SD_X=LOGS),
    "fractions of a cell": LOGS.set_axis(["Total", "Min", "nucleus", "STAT3", "FC_1", "cytosol"], axis=1),
    "ratios with one condition apart": (RATIOS / 4).add(noise(-3, 3), axis=0).assign(cold=noise(-0.5, 0.5)),
    "a failed array": LOGS.assign(pool=RNG.permutation(LOGS.wt_1)),
    "a failed library": COUNTS.assign(ko_4=RNG.poisson(0.2, 80)),
    "another tissue": TPM.assign(liver=TPM.wt_1 * RNG.lognormal(0, 2, 80)),
    "noise": frame(RNG.normal(8, 1, SHAPE), ["liver", "lung", "skin", "gut", "eye", "bone"]),
}


@pytest.mark.parametrize("how", ALL_SAMPLES)
def test_groups_of_samples_are_not_kinds(read, how):
    np.testing.assert_allclose(read(ALL_SAMPLES[how]), ALL_SAMPLES[how])


def test_a_frames_numbers_are_samples_and_anything_left_out_warns():
    table = frame(RNG.normal(8, 1, SHAPE), ["AR_full_length", "Min", "SE", "CV", "mean", "padj"])
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(read_expression(table), table)
        np.testing.assert_array_equal(read_expression(table.reset_index()), table)
    for changed, name in ((table.assign(about="some text"), "about"), (table.assign(empty=np.nan), "empty")):
        with pytest.warns(UserWarning, match=name) as caught:
            np.testing.assert_array_equal(read_expression(changed), table)
        assert caught[0].filename == __file__


def test_every_column_of_names_and_the_traits_survive_a_store(read, tmp_path):
    ensembl = [f"ENSG{number:011}" for number in range(80)]
    table = beside(LOGS, stable=ensembl, Entrez_Gene_Id=range(90_000, 90_800, 10), Length=noise(400, 900), GC=P.wt_1)
    table["Entrez_Gene_Id"] += np.arange(80) % 3
    read(table.assign(about=[f"a protein of kind {number}" for number in range(80)]))
    import_expression(tmp_path / "matrix.tsv", tmp_path / "matrix.zarr")
    for source in ("matrix.tsv", "matrix.zarr"):
        prepared = prepare_expression(tmp_path / source, InputSettings())
        rows = prepared.match_genes([ensembl[3], "90041"]).rows
        assert sorted(prepared.values["gene"].values[rows]) == ["GENE3A", "GENE4A"]
        order = prepared.values["gene"].values
        np.testing.assert_allclose(prepared.traits["length"], table["Length"][order])
        np.testing.assert_allclose(prepared.traits["gc"], table["GC"][order])


@pytest.mark.parametrize("tally", ["__no_feature", "X__ambiguous", "no_feature", "N_unmapped", "Unassigned_Chimera"])
def test_tallies_are_no_genes_on_any_scale(read, tally):
    assert list(read(LOGS.rename(index={"GENE79A": tally}))["gene"].values) == list(GENES[:79])


def test_a_row_without_its_first_id_goes_by_another(read):
    table = beside(LOGS, kind="coding", Entrez_Gene_Id=range(500, 580)).rename(index={"GENE1A": ""})
    assert list(read(table)["gene"].values[:3]) == ["GENE0A", "501", "GENE2A"]


def test_geo_keeps_rows_after_a_carriage_return_and_repeated_characteristics(tmp_path):
    def line(key, *cells):
        return "\t".join([f"!Sample_{key}", *(f'"{cell}"' for cell in cells)]) + "\n"

    (path := tmp_path / "series.txt").write_text(
        '!Series_title\t"x"\n'
        + line("geo_accession", "GSM1", "GSM2")
        + line("characteristics_ch1", "tissue: iris\r", "tissue: eye\r")
        + line("characteristics_ch1", "agent: a", "agent: b")
        + line("characteristics_ch1", "agent: c", "agent: d")
        + "!series_matrix_table_begin\nID_REF\tGSM1\tGSM2\np\t1.5\t2\nq\t3\t4\n!series_matrix_table_end\n",
        newline="",
    )
    matrix = read_expression(path)
    found = {key: list(matrix[key].values) for key in ("tissue", "agent", "agent.1")}
    assert found == {"tissue": ["iris", "eye"], "agent": ["a", "b"], "agent.1": ["c", "d"]}


@pytest.mark.parametrize("table", [LOGS, COUNTS + 1000 * np.arange(1, 7)])
def test_transposed_without_names_of_samples(tmp_path, table):
    table.T.to_csv(tmp_path / "m.csv", index=False)
    np.testing.assert_array_equal(read_expression(tmp_path / "m.csv", transpose=True), table)


def test_another_programs_store_is_keyed_by_its_content(tmp_path):
    def name_after_writing(table):
        array = xr.DataArray(table.rename_axis(columns="sample"), name="values")
        if (tmp_path / "m.zarr").exists():
            array.drop_vars(["gene", "sample"]).to_zarr(tmp_path / "m.zarr", mode="r+", consolidated=False)
        else:
            array.to_zarr(tmp_path / "m.zarr", zarr_format=2, consolidated=False)
        return set(read_expression(tmp_path / "m.zarr").data.dask)

    first, second, third = map(name_after_writing, (LOGS, RATIOS, LOGS))
    assert first.isdisjoint(second)
    assert first == third

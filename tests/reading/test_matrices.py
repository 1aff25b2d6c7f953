"""One small matrix, saved in many ways. Expected values are the ones that the test wrote."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from kgica_dask import InputError, read_expression

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    (RNG.normal(8, 2, (30, 1)) + RNG.normal(0, 0.5, (30, 4))).round(2) - 6,
    [f"YAL{number:03}W" for number in range(30)],
    ["a1", "a2", "b1", "b2"],
).rename_axis("gene")
FRAME.iloc[3, 1] = np.nan
TSV = FRAME.to_csv(sep="\t")
HEAD, BODY = TSV.split("\n", 1)


def tsv(frame, **options):
    return frame.to_csv(sep="\t", **options)


def before(**columns):
    return FRAME.assign(**columns)[[*columns, *FRAME]]


def cell(text, row=20):
    frame = FRAME.astype(object)
    frame.iloc[row, 2] = text
    return tsv(frame)


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, name="matrix.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_expression(tmp_path / name, **options)

    return save_and_read


def assert_same(matrix, frame=FRAME):
    assert matrix.dims == ("gene", "sample")
    assert list(matrix["gene"].values) == list(frame.index)
    assert list(matrix["sample"].values) == list(frame.columns)
    np.testing.assert_allclose(matrix.values, frame.to_numpy(float), rtol=1e-7)


SAVED = {
    "csv": FRAME.to_csv(),
    "R write.table": FRAME.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA"),
    "R short header": tsv(FRAME, index_label=False, na_rep="NA"),
    "R short header, resaved": "a1\ta2\tb1\tb2\t\n" + BODY,
    "R short header, then symbols": tsv(FRAME.assign(note="some text"), index_label=False),
    "R row numbers": FRAME.reset_index().set_axis(range(1, 31)).to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "pandas index, twice": FRAME.reset_index().reset_index(names="Unnamed: 0").to_csv(),
    "row numbers headed ID": FRAME.reset_index().rename_axis("ID").to_csv(),
    "aligned with spaces": FRAME.rename_axis(None).to_string(),
    "blank corner": tsv(FRAME, index_label=""),
    "comment as header": "# made by a script\n#" + TSV,
    "decimal commas": FRAME.to_csv(sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(decimal=","),
    "three decimal commas": FRAME.to_csv(sep=";", decimal=",", float_format="%.3f"),
    "Excel's separator line": "sep=;\n" + FRAME.to_csv(sep=";"),
    "byte-order mark and CRLF": "\ufeff" + TSV.replace("\n", "\r\n"),
    "old Mac": TSV.replace("\n", "\r"),
    "title": "Table S1, with commas\t\t\t\t\n\n" + TSV,
    "export details": "Exported\t2024-01-05\nRows\t30\n\n" + TSV,
    "groups above": "\tcontrol\t\ttreated\t\n" + TSV,
    "groups above, filled": "group\tcontrol\tcontrol\ttreated\ttreated\n" + TSV,
    "units below": f"{HEAD}\n\tlog2\tlog2\tlog2\tlog2\n{BODY}",
    "times below": f"{HEAD}\ntime\t0\t5\t0\t5\n{BODY}",
    "TCGA second header": f"{HEAD}\nComposite Element REF\tSignal\tSignal\tSignal\tSignal\n{BODY}",
    "empty rows and a footnote": TSV.replace("\nYAL010", "\n\t\t\t\t\n  \nYAL010")
    + "\nValues are log2 ratios\t\t\t\t\n",
    "totals": TSV + "Total\t1\t2\t3\t4\n\t\t\t\t\n",
    "trailing separators": TSV.replace("\n", "\t\n"),
    "trailing separators in the body": HEAD + "\n" + BODY.replace("\n", "\t\n"),
    "spacer": tsv(FRAME.assign(**{"": np.nan})[["a1", "a2", "", "b1", "b2"]]),
    "spaces before quotes": before(about="x")
    .reset_index()
    .iloc[:, [1, 0, 2, 3, 4, 5]]
    .to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    .replace(',"Y', ', "Y')
    .replace('"about"', '"chr"'),
    "a row that is commented out": TSV + "# YAL030W\t1\t2\t3\t4\n",
    "padded cells": TSV.replace("\t", " \t "),
    "minus signs": TSV.replace("-", "\N{MINUS SIGN}"),
    "code fence": f"```\n{TSV}```\n",
    "ids last": tsv(FRAME.reset_index()[[*FRAME, "gene"]], index=False),
    "positions first": tsv(before(chr="chr1", start=range(30), end=range(9, 39), id=FRAME.index), index=False),
    "numeric annotations": tsv(before(EntrezID=range(900, 930), Length=1500.5).assign(padj=0.01, logFC=1.5, t=2.5)),
    "group means": tsv(FRAME.assign(a_mean=1.5, a_SD=0.5, mean_b=2.5, FC_a_vs_b=0.5)),
    "a semicolon in every description": before(about="kinase [Source:HGNC;Acc:1]").to_csv(),
    "pathways first": tsv(before(pathway=["x", "y"] * 15, GeneID=FRAME.index), index=False),
    "CDT without weights": f"{HEAD}\nAID\tA0X\tA1X\tA2X\tA3X\nEWEIGHT\t1\t1\t1\t1\n{BODY}",
    "unknown codes": tsv(FRAME.assign(kmeans=RNG.integers(1, 6, 30))),
    "unclosed quotes": tsv(before(about=['"5 prime', "x", 'end"'] * 10), quoting=csv.QUOTE_NONE),
    "line breaks in cells": tsv(before(about='two\nlines, "quoted"')),
    "Latin-1 prose": tsv(before(about="5 µg")).encode("latin-1"),
    "GCT 1.2": "#1.2\t\t\n30\t4\t\t\n" + tsv(before(Description=range(30))),
    "GCT 1.3": "#1.3\n30\t4\t1\t1\n" + tsv(before(score=0.5)).replace("\n", "\ndose\tna\t1\t2\t3\t4\n", 1),
    "PCL": tsv(before(NAME="x y", GWEIGHT=1)).replace("\n", "\nEWEIGHT\t\t\t1\t1\t1\t1\n", 1),
    "series matrix": f'!Series_title\t"a\rb"\n\n!series_matrix_table_begin\n{TSV}!series_matrix_table_end\n',
    **{f"missing as {word}": tsv(FRAME, na_rep=word) for word in ("null", "#N/A", "?", "-", "n/a", "NaN", "missing")},
}


@pytest.mark.parametrize("how", SAVED)
def test_every_way_of_saving_reads_alike(read, how):
    assert_same(read(SAVED[how]))


REFUSED = {
    "empty": ("", "empty"),
    "header alone": (HEAD + "\n", "empty"),
    "gene list": ("CLN1\nCLN2\nCLN3\n", "no column holds numbers"),
    "salmon": (tsv(FRAME.set_axis(["Length", "EffectiveLength", "TPM", "NumReads"], axis=1)), "several kinds"),
    "tximport": (tsv(FRAME.set_axis(["abundance.a", "abundance.b", "counts.a", "counts.b"], axis=1)), "several kinds"),
    "no header": (BODY, "no header"),
    "no ids": (tsv(FRAME, index=False), "no column of gene ids"),
    "text": (cell("low"), "line 22, row YAL020W, column b1: 'low' is text"),
    "text in the first row": (cell("low", 0), "line 2, row YAL000W, column b1"),
    "mostly text": (tsv(FRAME.assign(b1=["absent"] * 27 + [1.5] * 3)), "column b1: 'absent' is text"),
    "spreadsheet error": (cell("#DIV/0!"), "#DIV/0!"),
    "censored": (tsv(FRAME.assign(b1="<0.1")), "'<0.1' is text"),
    "infinity": (cell("-Inf"), "column b1: -Inf is infinite"),
    "too large": (cell("1e300"), "too large"),
    "cut short": (TSV.rsplit("\t", 2)[0], "line 31 .* cut short"),
    "stray separator": (cell(1.5).replace("YAL020W", "YAL020W\t7"), "line 22 .* 6 cells"),
    "a row with spaces": (TSV + "YAL030W 1.5 2 3 4\n", "line 32 .* separator"),
    "unnamed sample": (TSV.replace("a2", ""), "column 3 has numbers but no name"),
    "gzip without its extension": (gzip.compress(TSV.encode()), "not UTF-8"),
    "thousands or decimals": ("gene\ta\tb\nx\t1,234\t12\ny\t5\t2,500\n", "decimal=.comma"),
    "points between thousands": ("gene\ta\nv\t7\nw\t12\nx\t1.234\ny\t5\n", "decimal=.comma"),
    "flags but no ids": (tsv(FRAME.assign(a2="OK"), index=False), "no column of gene ids"),
    "two units": (tsv(FRAME.set_axis(["a_count", "a_FPKM", "b_count", "b_FPKM"], axis=1)), "keep_samples="),
    "long format": (FRAME.stack().rename_axis(["gene", "sample"]).rename("value").to_csv(), "long format"),
}


@pytest.mark.parametrize("how", REFUSED)
def test_faults_are_named(read, how):
    content, message = REFUSED[how]
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["m.xlsx", "m.parquet", "m.h5ad", "m.tsv.gz", "m.zarr", "m.zip", "m.rds"])
def test_files_that_are_not_what_they_are_called(read, name):
    with pytest.raises(InputError, match=name):
        read(gzip.compress(TSV.encode())[:-20], name)


@pytest.mark.parametrize("corner", ["gene", "ORF", "", "hours", "Systematic"])
def test_numbers_as_sample_names(read, corner):
    frame = FRAME.set_axis(["0", "30", "10", "20"], axis=1)
    assert_same(read(tsv(frame, index_label=corner)), frame)


def test_merged_header_cells(read):
    assert_same(
        read("gene\tWT\t\tKO\t\n\t1\t2\t1\t2\n" + BODY), FRAME.set_axis(["WT 1", "WT 2", "KO 1", "KO 2"], axis=1)
    )


def test_text_called_xls(read):
    assert_same(read(TSV, "genes.xls"))


def test_ids_stay_text(read):
    frame = FRAME.set_axis(["NA", "nan", "007", "1e5", "TRUE", *map(str, range(25))])
    assert_same(read(tsv(frame)), frame)


def test_samples_with_the_names_of_statistics_or_whole_values_stay(read):
    frame = FRAME.set_axis(["B", "T", "start", "end"], axis=1).assign(reference=FRAME["a1"].round())
    assert_same(read(tsv(frame)), frame)


def test_rows_without_their_last_empty_cells(read):
    frame = FRAME.copy()
    frame.iloc[7, 2:] = frame.iloc[10:25, 1] = np.nan
    assert_same(read("\n".join(line.rstrip() for line in tsv(frame).split("\n"))), frame)


def test_thousands(read):
    assert read("gene\ta\tb\nx\t1 234\t12\ny\t5\t2 500 000\n").values.tolist() == [[1234, 12], [5, 2_500_000]]
    assert read('gene,a,b\nx,"1,234",12\ny,5,"2,500,000"\n').values.tolist() == [[1234, 12], [5, 2_500_000]]
    assert read("gene\ta\tb\nx\t1,234\t12\ny\t5\t2,500\n", decimal="comma").values.tolist() == [[1.234, 12], [5, 2.5]]


def test_repeated_sample_names_are_kept_apart(read):
    matrix = read(tsv(FRAME.set_axis(["wt", "wt", "wt.1", "ko"], axis=1)))
    assert_same(matrix, FRAME.set_axis(["wt", "wt.2", "wt.1", "ko"], axis=1))


def test_choosing_samples(read):
    assert_same(read(TSV, keep_samples=["a*", "b2"], drop_samples=["a1"]), FRAME[["a2", "b2"]])
    assert_same(read(cell("low"), drop_samples=["b1"]), FRAME.drop(columns="b1"))
    assert_same(read(SAVED["times below"], keep_samples=["time=5"]), FRAME[["a2", "b2"]])
    assert_same(
        read(TSV.replace("b2", "mean"), keep_samples=["a1", "mean"]), FRAME[["a1", "b2"]].rename(columns={"b2": "mean"})
    )
    with pytest.raises(InputError, match=r"No sample .* matches 'c"):
        read(TSV, drop_samples=["c*"])


def test_transposed_with_sample_annotations(read):
    frame = FRAME.rename(index={"YAL000W": "MAX", "YAL001W": "GC"})
    matrix = read(frame.T.assign(kind=list("xxyy"), age=[50, 61, 47, 70]).to_csv(), transpose=True, drop_samples=["a1"])
    assert_same(matrix, frame.iloc[:, 1:])
    assert list(matrix["kind"].values) == list("xyy")


def test_res(read):
    rows = [f"about\t{gene}\t" + "\t".join(f"{value}\tP" for value in row) for gene, row in FRAME.iterrows()]
    assert_same(read("\n".join(["Description\tAccession\t" + "\t\t".join(FRAME), "\tx\t\ty", "30", *rows])))


def test_workbook(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"about": ["text"]}).to_excel(book, sheet_name="Legend")
        (FRAME + 1).to_excel(book, sheet_name="Raw")
        FRAME.to_excel(book, sheet_name="Values", startrow=2, startcol=1)
    with pytest.raises(InputError, match=r"Raw, Values.*`sheet`"):
        read_expression(path)
    assert_same(read_expression(path, sheet="Values"))
    assert_same(read_expression(f"{path}#Values"))


@pytest.mark.filterwarnings("ignore:These columns")
def test_objects_and_their_files(tmp_path):
    array = xr.DataArray(FRAME.rename_axis(columns="sample"))
    FRAME.to_parquet(tmp_path / "m.parquet")
    array.rename("values").to_zarr(tmp_path / "m.zarr", zarr_format=2, consolidated=False)
    frames = [FRAME, FRAME.reset_index(), FRAME.astype(str), FRAME.convert_dtypes(), before(about="text")]
    for source in (*frames, array, array.T, tmp_path / "m.parquet", tmp_path / "m.zarr"):
        assert_same(read_expression(source))
    assert_same(read_expression(FRAME.T, transpose=True))
    for source in (FRAME.fillna(np.inf), array.fillna(np.inf), array.fillna(np.inf).chunk()):
        with pytest.raises(InputError, match=r"YAL003W.*a2.*infinite"):
            read_expression(source)


def test_anndata(tmp_path):
    anndata = pytest.importorskip("anndata")
    from scipy.sparse import csr_matrix

    data = anndata.AnnData(FRAME.T, layers={"double": csr_matrix(FRAME.T * 2)})
    data.obs["kind"] = list("xxyy")
    data.write_h5ad(tmp_path / "m.h5ad")
    assert_same(read_expression(data))
    for layer in ({"layer": "double"}, {"sheet": "double"}):
        assert_same(read_expression(tmp_path / "m.h5ad", keep_samples=["kind=y"], **layer), FRAME[["b1", "b2"]] * 2)


def test_files_as_people_saved_them(data):
    expected = pd.read_csv(data / "as-saved/EXPECTED.tsv", sep="\t", quoting=csv.QUOTE_NONE, dtype=str)
    matrices = expected[(expected["kind"] == "matrix") & (expected["n_genes"] != "0")]
    assert len(matrices) > 10
    for want in matrices.itertuples():
        matrix = read_expression(data / "as-saved" / want.file)
        genes = list(matrix["gene"].values)
        got = (
            *matrix.shape,
            genes[0],
            matrix["sample"].values[0],
            matrix.isnull().sum().item(),
            len(genes) - len(set(genes)),
        )
        assert [*map(str, got)] == [
            want.n_genes,
            want.n_samples,
            want.first_gene,
            want.first_sample,
            want.n_missing,
            want.n_duplicate_ids,
        ]
        assert matrix.values[0, 0] == pytest.approx(float(want.first_value), rel=1e-15)
    with pytest.raises(InputError, match="empty table"):
        read_expression(data / "as-saved/GSE99709_series_matrix.txt.gz")

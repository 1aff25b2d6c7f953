"""Property tests of the parsers, and the store."""

import csv
import io
import tempfile
from itertools import zip_longest
from pathlib import Path
from unittest.mock import patch

import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from kgica_dask import InputError, import_expression, read_expression
from kgica_dask.genes.lists import read_gene_list, read_gene_sets
from kgica_dask.reading import blocks, limits
from kgica_dask.reading.samples import read_labels, read_sample_sheet
from kgica_dask.reading.text import split_lines
from kgica_dask.storage.tables import table_bytes

NAMES = st.from_regex(r"[A-Z]{1,3}[0-9]{1,3}([-_.é][a-z0-9])?", fullmatch=True).filter(lambda name: name != "V1")
AWKWARD = st.from_regex(r"g[0-9][ ,;\"'é]?[a-z]", fullmatch=True)
VALUES = st.one_of(st.floats(-1e9, 1e9), st.integers(0, 10**7), st.just(np.nan))


def saved(text, name):
    fsspec.filesystem("memory").pipe_file(f"/{name}", text.encode())
    return f"memory://{name}"


@st.composite
def frames(draw, genes=NAMES):
    ids = draw(st.lists(genes, min_size=3, max_size=25))
    samples = [f"s{at}" for at in range(draw(st.integers(2, 5)))]
    rows = [draw(st.lists(VALUES, min_size=len(samples), max_size=len(samples))) for _ in ids]
    frame = pd.DataFrame(rows, ids, samples, dtype=float)
    frame.iloc[-1] = 0.25
    return frame.rename_axis("gene")


def assert_same(matrix, frame):
    assert (list(matrix["gene"].values), list(matrix["sample"].values)) == (list(frame.index), list(frame.columns))
    np.testing.assert_allclose(matrix.values, frame.to_numpy(), rtol=1e-15, atol=1e-300)


@given(
    frames(st.one_of(NAMES, AWKWARD)),
    st.sampled_from([("\t", "."), (",", "."), (";", ","), ("\t", ","), (",", ",")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "NA", "null"]),
    st.sampled_from(["gene", "", False]),
    st.integers(1, 200),
)
def test_delimited_text(frame, marks, quoting, end, missing, corner, block):
    options = {"quoting": quoting, "lineterminator": end, "na_rep": missing, "index_label": corner}
    source = saved(frame.to_csv(sep=marks[0], decimal=marks[1], **options), "m.csv")
    with patch.object(blocks, "BLOCK_CHARACTERS", block):
        assert_same(read_expression(source), frame)


@given(
    st.lists(st.from_regex(r"[-+]?([0-9]{1,7}\.?|[0-9]{0,7}\.[0-9]{1,8})([eE][-+]?[0-9])?", fullmatch=True), min_size=1)
)
def test_numbers_of_15_digits_are_exactly_pythons(cells):
    text = "gene\ta\tb\n" + "".join(f"g{at}\t{cell}\t0.5\n" for at, cell in enumerate(cells))
    assert read_expression(saved(text, "m.tsv"), keep_samples=["a"]).values[:, 0].tolist() == [*map(float, cells)]


@given(st.text("0123456789.eE+- x", min_size=1, max_size=6))
def test_a_late_cell_is_its_number_or_an_error(cell):
    source = saved("gene\ta\tb\n" + "g\t1.5\t0.5\n" * 300 + f"h\t{cell}\t0.5\n", "m.tsv")
    try:
        expected = np.nan if cell.strip() in ("", ".", "-", "--", "---") else float(cell)
    except ValueError:
        expected = np.inf
    if abs(expected) > 1e30:
        with pytest.raises(InputError, match="line 302"):
            read_expression(source)
    else:
        np.testing.assert_allclose(read_expression(source).values[-1, 0], expected, rtol=1e-15, atol=1e-300)


@given(frames(), st.integers(0, 3), st.integers(0, 3))
def test_gct(frame, gene_fields, sample_fields):
    table = pd.concat([pd.DataFrame(7, frame.index, [f"f{at}" for at in range(gene_fields)]), frame], axis=1)
    header, body = table.to_csv(sep="\t").split("\n", 1)
    extra = [f"trait{at}" + "\tna" * gene_fields + "\t2" * frame.shape[1] for at in range(sample_fields)]
    sizes = "\t".join(map(str, [*frame.shape, gene_fields, sample_fields]))
    matrix = read_expression(saved("\n".join(["#1.3", sizes, header, *extra, body]), "m.gct"))
    assert_same(matrix, frame)
    assert sum(name.startswith("trait") for name in matrix.coords) == sample_fields


@given(frames(), st.sampled_from(["res", "cdt", "soft"]))
def test_res_cdt_and_soft(frame, kind):
    names, rows = (
        list(frame),
        [(gene, [*map(str, row)]) for gene, row in zip(frame.index, frame.to_numpy(), strict=True)],
    )
    lines = {
        "res": ["Description\tAccession\t" + "\t\t".join(names), "", str(len(rows))]
        + [f"a, b\t{gene}\t" + "\tP\t".join(cells) + "\tA" for gene, cells in rows],
        "cdt": ["\t".join(["GID", "YORF", "NAME", "GWEIGHT", *names]), "EWEIGHT\t\t\t" + "\t1" * len(names)]
        + ["\t".join(["GENE1X", gene, "", "1", *cells]) for gene, cells in rows],
        "soft": ["^DATASET = GDS1", "!dataset_table_begin", "\t".join(["ID_REF", "IDENTIFIER", *names])]
        + ["\t".join([gene, "A", *cells]) for gene, cells in rows]
        + ["!dataset_table_end"],
    }
    assert_same(read_expression(saved("\n".join(lines[kind]), f"m.{kind}")), frame)


@given(st.lists(st.lists(st.text('ab,"\t;', max_size=4).map(lambda text: f"x{text}y"), min_size=2, max_size=2)))
def test_cells_are_those_of_the_csv_module(rows):
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(rows)
    assert split_lines(file.getvalue().splitlines(), ",") == rows


@given(st.dictionaries(NAMES, st.lists(NAMES, min_size=1, unique=True), min_size=1), st.sampled_from(["", "a, b; c"]))
def test_gmt_and_gmx(sets, about):
    rows = [[name, about, *genes] for name, genes in sets.items()]
    assert read_gene_sets(saved("\n".join(map("\t".join, rows)), "s.gmt")) == sets
    assert (
        read_gene_sets(saved(pd.DataFrame([*zip_longest(*rows)]).to_csv(sep="\t", header=False, index=False), "s.gmx"))
        == sets
    )


@given(st.lists(NAMES, min_size=1, unique=True), st.sampled_from(["\n", "\r\n", " \n\n ", ", ", "\t", " ", ";", ",\n"]))
def test_gene_lists(names, between):
    assert list(read_gene_list(saved(between.join(names), "genes.txt"))) == names


@given(st.lists(st.sampled_from([0, 1, 2]), min_size=1), st.booleans())
def test_cls(codes, spelt):
    codes = codes if spelt else [0, 1, 2, *codes]
    labels = [["x", "y", "z"][code] for code in codes]
    text = f"{len(codes)} 3 1\n# x y z\n" + " ".join(labels if spelt else map(str, codes))
    assert list(read_labels(saved(text, "c.cls"), range(len(codes)))) == labels


@given(
    st.lists(NAMES, min_size=2, unique=True).flatmap(lambda names: st.tuples(st.just(names), st.permutations(names)))
)
def test_sheets_join_by_name(orders):
    listed, wanted = orders
    source = saved("group,sample\n" + "".join(f"of {name},{name}\n" for name in listed), "s.csv")
    assert list(read_sample_sheet(source, wanted)["group"]) == [f"of {name}" for name in wanted]


@given(
    st.lists(st.tuples(st.text('ab"\t\n é', min_size=1), st.floats(), st.booleans(), st.integers(0, 99)), min_size=1)
)
def test_tables_read_back(rows):
    frame = pd.DataFrame([(f"g{text}", *rest) for text, *rest in rows], columns=list("abcd"))
    fsspec.filesystem("memory").pipe("t.tsv", table_bytes(frame))
    back = pd.read_csv("memory://t.tsv", sep="\t", converters={"b": lambda cell: float(cell or "nan")})
    pd.testing.assert_frame_equal(back, frame, check_exact=True)


def test_tables_hold_no_formula():
    names = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", " =x", "-", "-1.5", "007", "a=b"]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "t.tsv")).write_bytes(table_bytes(pd.DataFrame({"=head": names, "score": -1.5})))
        rows = [line.split("\t") for line in path.read_text().splitlines()]
    assert [row[0] for row in rows] == ["'=head", *("'" + name for name in names[:5]), *names[5:]]
    assert rows[1][1] == "-1.5"


@pytest.mark.parametrize("transpose", [False, True])
def test_import_in_blocks(tmp_path, monkeypatch, transpose):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 5000)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 300)).round(3)).add_prefix("s").rename("g{}".format)
    (frame.T if transpose else frame).to_csv(
        text := tmp_path / "m.csv.gz", compression={"method": "gzip", "compresslevel": 1}
    )
    import_expression(text, tmp_path / "m.zarr", transpose=transpose)
    stored = read_expression(tmp_path / "m.zarr")
    assert len(stored.chunks[1]) == 2
    assert_same(stored, frame.astype(np.float32))


def test_import_loses_nothing(tmp_path):
    first, other = (saved(f"gene\ta\tb\nx\t{cell}\t2\ny\t3\t4\n", f"{cell}.tsv") for cell in "15")
    store = tmp_path / "m.zarr"
    with pytest.raises(InputError, match="text"):
        import_expression(saved("gene\ta\tb\nx\t1\t2\ny\tlow\t4\n", "bad.tsv"), store)
    assert not list(tmp_path.iterdir())
    import_expression(first, store)
    import_expression(first, store)
    with pytest.raises(InputError, match="overwrite=True"):
        import_expression(other, store)
    assert read_expression(store).values[0, 0] == 1
    assert import_expression(other, store, overwrite=True).values[0, 0] == 5


def test_size_limits(monkeypatch):
    monkeypatch.setattr(limits, "MOST_NAMES", 10)
    for text in ("gene" + "\ts" * 11 + "\nx" + "\t1" * 11, "gene\ta\tb\n" + "x\t1\t2\n" * 11):
        with pytest.raises(InputError, match="beyond the limits"):
            read_expression(saved(text, "m.tsv"))


def test_import_command(kgica, tmp_path):
    (tmp_path / "m.csv").write_text("gene;a;b;elu1\nx;1,5;2;0\ny;3;4;0\n")
    assert (
        "2 genes x 2 samples"
        in kgica("import", tmp_path / "m.csv", tmp_path / "m.zarr", "--drop-samples", "elu*").stderr
    )
    assert read_expression(tmp_path / "m.zarr").values.tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.filterwarnings("error::xarray.SerializationWarning")
def test_an_annotation_with_a_space_in_its_name_survives_import(tmp_path):
    coords = {"gene": ["a", "b"], "sample": ["x", "y"], "cell type": ("sample", ["T", "B"])}
    matrix = xr.DataArray([[1.5, 2.5], [3.5, 0.5]], coords, ("gene", "sample"))
    for _ in range(2):
        import_expression(matrix, tmp_path / "matrix.zarr")
    assert list(read_expression(tmp_path / "matrix.zarr")["cell type"].values) == ["T", "B"]

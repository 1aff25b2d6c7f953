"""Sample sheets as portals and spreadsheets write them, and the encodings and archives of any text."""

import gzip
from zipfile import ZipFile

import pytest

from kgica_dask import InputError, read_expression
from kgica_dask.genes.lists import read_gene_list
from kgica_dask.reading.samples import read_labels, read_sample_sheet
from kgica_dask.reading.text import open_text, read_text


@pytest.fixture
def save(tmp_path):
    def write(text, name="sheet.txt", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(save, encoding):
    sheet = save("sample,class\r\nMüller,37°C\r\ns2,5 µg “x”\r\n", encoding=encoding)
    assert read_labels(sheet, ["s2", "Müller"]).tolist() == ["5 µg “x”", "37°C"]
    assert list(read_gene_list(save("TP53\nMYC\n", encoding=encoding))) == ["TP53", "MYC"]
    matrix = read_expression(save("gene\tMüller\ts2\nA\t1.5\t2.5\nB\t3.5\t4.5\n", encoding=encoding))
    assert matrix.sel(sample="Müller").values.tolist() == [1.5, 3.5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("start", ["", "a"])
def test_a_character_across_the_end_of_the_judged_bytes(tmp_path, encoding, start):
    text = start + "é€é\n" * 140_000
    (tmp_path / "long.txt.gz").write_bytes(gzip.compress(text.encode(encoding)))
    with open_text(tmp_path / "long.txt.gz") as file:
        assert file.read() == text


def test_a_zip_of_several_files_is_not_read_in_part(tmp_path):
    with ZipFile(path := tmp_path / "genes.zip", "w") as archive:
        archive.mkdir("lists")
        archive.writestr("__MACOSX/lists/._up.txt", "x")
        archive.writestr("lists/up.txt", "TP53")
    assert read_text(path) == "TP53"
    with ZipFile(path, "a") as archive:
        archive.writestr("lists/down.txt", "MYC")
    for read in (read_gene_list, read_expression):
        with pytest.raises(InputError, match="holds 2 files"):
            read(path)


@pytest.mark.parametrize(
    "text",
    [
        "#Patient\tSample\tState\n#a patient\ta sample\tits state\n#STRING\tSTRING\tSTRING\n#1\t1\t1\n"
        "PATIENT_ID\tSAMPLE_ID\tDFS\np1\ts1\ta\np1\ts2\tb\np2\ts3\ta\n",
        "#SampleID\tPATIENT_ID\tDFS\n#q2:types\tcategorical\tcategorical\ns1\tp1\ta\ns2\tp1\tb\ns3\tp2\ta\n",
        ",s3,s2,s1\nPATIENT_ID,p2,p1,p1\nDFS,a,b,a\n",
        "PATIENT_ID\tp1\tp1\tp2\nsample\tS1\tS2\tS3\nDFS\ta\tb\ta\n",
    ],
)
def test_layouts_of_one_sheet(save, text):
    sheet = read_sample_sheet(save(text), ["s1", "s2", "s3"])
    assert sheet.to_dict("list") == {"PATIENT_ID": ["p1", "p1", "p2"], "DFS": ["a", "b", "a"]}


@pytest.mark.parametrize("in_sheet", [12, 15, 16, 28])
@pytest.mark.parametrize("in_matrix", [12, 15, 28])
def test_barcodes_of_any_length(in_sheet, in_matrix):
    barcodes = ["TCGA-A1-A0SB-01A-11R-A144-07", "TCGA-A1-A0SD-11A-11R-A115-07"]
    labels = {barcode[:in_sheet]: label for barcode, label in zip(barcodes[::-1], "ba", strict=True)}
    assert read_labels(labels, [each[:in_matrix].replace("-", ".") for each in barcodes]).tolist() == ["a", "b"]


def test_barcodes_that_share_a_row(save):
    sheet = save("sample,class\nTCGA-A1-A0SB,a\nTCGA-A1-A0SD,b\n")
    vials = ["TCGA-A1-A0SB-01A", "TCGA-A1-A0SB-01B", "TCGA-A1-A0SD-01A"]
    assert read_labels(sheet, vials).tolist() == ["a", "a", "b"]
    assert read_sample_sheet(sheet, vials)["sample"].nunique() == 2
    with pytest.raises(InputError, match="no row for 2"):
        read_labels(sheet, ["TCGA-A1-A0SB-01A", "TCGA-A1-A0SB-11A", "TCGA-A1-A0SD-01A"])


@pytest.mark.parametrize("form", ["LFQ intensity {}", "{}_S3_L001", "tags/{}/ (1000.0 total)", "{}_count"])
def test_names_inside_longer_ones(form):
    labels = {"wt_1": "a", "wt_10": "b", "old_wt_1": "c"}
    assert read_labels(labels, [*map(form.format, labels)]).tolist() == ["a", "b", "c"]


def test_names_that_only_resemble_each_other(save):
    for text in ("n,id,class\n1,x,a\n2,y,b\n3,z,b\n", "id,class\ns1,a\ns2,b\ns3_old,b\n"):
        with pytest.raises(InputError, match="no row for"):
            read_labels(save(text), ["s1", "s2", "s3"])


@pytest.mark.parametrize("gap", ["[Not Available]", "[discrepancy]", "'--", "not reported", "Unknown", "#VALUE!"])
def test_a_gap_is_no_class(gap):
    with pytest.raises(InputError, match="no 'label' for s2"):
        read_labels({"s1": "a", "s2": gap}, ["s1", "s2"])


def test_classes_that_look_like_gaps():
    labels = ["None", "-", "ND", "[0,10]"]
    assert read_labels(labels, "abcd").tolist() == labels


def test_cls_codes_must_mean_the_same_to_every_program(save):
    for codes in ("0 1 1", "1 2 2", "x y y", "ALL AML AML"):
        assert read_labels(save(f"3 2 1\n# ALL AML\n{codes}\n", "a.cls"), "abc").tolist() == ["ALL", "AML", "AML"]
    with pytest.raises(InputError, match="GSEA reads its label 1 as ALL, and GenePattern as AML"):
        read_labels(save("3 2 1\n# ALL AML\n1 0 0\n", "a.cls"), "abc")

import gzip
from zipfile import ZipFile

import numpy as np
import pytest

from kgica_dask import InputError
from kgica_dask.motifs.annotation import read_annotation
from kgica_dask.motifs.matrices import read_matrices
from kgica_dask.motifs.promoters import cut_promoters, read_promoters

FREQUENCIES = [[0.125, 0.125, 0.25, 0.5], [0, 1, 0, 0], [0.75, 0, 0.25, 0]]
JASPAR = ">M1.1 Myc\nA [ 1 0 6 ]\nC [ 1 8 0 ]\nG [ 2 0 2 ]\nT [ 4 0 0 ]\n"
MEME = "MOTIF M1.1 Myc\nletter-probability matrix: alength= 4 w= 3 nsites= 1\n.125 .125 .25 .5\n0 1 0 0\n.75 0 .25 0\n"
TRANSFAC = "AC  M1.1\nXX\nID  V$MYC\nNA  Myc\nP0 A C G T\n01 1 1 2 4 T\n02 0 8 0 0 C\n03 6 0 2 0 A\nXX\n//\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="input.txt"):
        content = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        JASPAR,
        ">M1.1\tMyc\n1 0 6\n1 8 0\n2 0 2\n4 0 0",
        ">M1.1 Myc\nT: 4 0 0\nA: 1 0 6\nC: 1 8 0\nG: 2 0 2\n",
        "MEME version 4\n\n" + MEME + "URL none\n",
        TRANSFAC,
        "VV  1\n//\n" + TRANSFAC.removesuffix("XX\n//\n"),
    ],
)
@pytest.mark.parametrize("windows", [False, True])
def test_matrix_formats(saved, text, windows):
    (matrix,) = read_matrices(saved("\ufeff" + text.replace("\n", " \r\n\r\n"), "m.gz") if windows else saved(text))
    assert (matrix.id, matrix.name) == ("M1.1", "Myc")
    np.testing.assert_allclose(matrix.frequencies, FREQUENCIES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no matrix"),
        (JASPAR + JASPAR, "more than one matrix with the id M1.1"),
        (JASPAR + ">M2\n1 2\n3 4\n5 6\n" + JASPAR, "line 6: .* 3 rows"),
        (JASPAR + "\n>M2\n1 2\n3 4\n5 6\n7\n", "line 7: .* inconsistent"),
        (JASPAR.replace("8", "eight"), "line 1: .*eight"),
        (JASPAR.replace("8", "-8"), "line 1: position 2 of M1.1"),
        (JASPAR.replace("8", "0"), "line 1: position 2 of M1.1"),
        (">M1\n1 1\n1 1\n1 1\n1 1\n", "prefers no base"),
        ("MEME version 4\n\n" + MEME.replace("w= 3", "w= 4"), "line 3: .* 4 rows"),
        (MEME.replace("w= 3", "").replace("0 1 0 0", "0 1 0"), "line 1: .* 3 rows"),
        (TRANSFAC + TRANSFAC.replace("03 6", "3x 6"), "line 11: .* 3 rows"),
        (TRANSFAC.replace("//", "") * 2, "line 1: .* //"),
    ],
)
def test_a_malformed_matrix_is_named_with_its_line(saved, text, message):
    with pytest.raises(InputError, match=rf"input\.txt.*{message}"):
        read_matrices(saved(text))


GATA = np.array([[1, 1, 17, 1], [17, 1, 1, 1], [1, 1, 1, 17], [17, 1, 1, 1], [2, 16, 1, 1]])


def table(counts, numbered=False):
    return "".join(f"{at}\t" * numbered + "\t".join(map(str, row)) + "\n" for at, row in enumerate(counts, 1))


@pytest.mark.parametrize("width", [3, 4, 5])
@pytest.mark.parametrize(
    ("write", "names"),
    [
        (lambda m: ">GATA\tGata1(Zf)/K562/Homer\t6.5\t-100\t0\n" + table(m / 20), ("Gata1(Zf)/K562/Homer", "Gata1")),
        (lambda m: ">GATA1.H12CORE.0\n" + table(m), ("GATA1.H12CORE.0", "GATA1.H12CORE.0")),
        (lambda m: "GATA1_f1\n" + table(m), ("GATA1_f1", "GATA1_f1")),
        (lambda m: ">M1 Gata1\n" + table(m.T), ("M1", "Gata1")),
        (lambda m: "Pos\tA\tC\tG\tT\n" + table(m / 20, True), ("input", "input")),
        (lambda m: "T G C A\n" + table(m[:, ::-1]), ("input", "input")),
        (
            lambda m: "".join(
                f"TF\tT1\nTF Name\t{name}\nGene\tG1\nMotif\tM1\nPos\tA\tC\tG\tT\n{table(m, True)}\n\n" for name in "YX"
            ),
            ("M1", "X/Y"),
        ),
    ],
)
def test_plain_tables_in_either_direction(saved, write, names, width):
    (matrix,) = read_matrices(saved(write(GATA[:width])))
    assert (matrix.id, matrix.name) == names
    np.testing.assert_allclose(matrix.frequencies, GATA[:width] / 20)


def test_four_positions_whose_totals_do_not_tell(saved):
    gatc = np.vstack([GATA[:3], [1, 17, 1, 1]])
    with pytest.raises(InputError, match="either rows or columns"):
        read_matrices(saved(">a\n" + table(gatc)))
    for turn in (np.array, np.transpose):
        first, _ = read_matrices(saved(f">a\n{table(turn(gatc))}>b\n{table(turn(GATA))}"))
        np.testing.assert_allclose(first.frequencies * 20, gatc)


def test_tables_without_titles_are_numbered(saved):
    text = "".join("Pos\tA\tC\tG\tT\n" + table(GATA[:width], True) for width in (3, 5))
    assert {each.id: len(each.frequencies) for each in read_matrices(saved(text))} == {"input_1": 3, "input_2": 5}


def test_every_file_of_a_zip_is_read(tmp_path, caplog):
    with ZipFile(tmp_path / "motifs.zip", "w") as archive:
        archive.writestr("a.jaspar", JASPAR)
        archive.writestr("pwms/M2.txt", "Pos\tA\tC\tG\tT\n" + table(GATA, True))
        archive.writestr("pwms/M3.txt", "Pos\tA\tC\tG\tT\n")
    assert [each.id for each in read_matrices(tmp_path / "motifs.zip")] == ["M1.1", "M2"]
    assert "left out: M3" in caplog.text


@pytest.mark.filterwarnings("ignore:Zero motifs")
def test_jaspar_is_the_same_in_every_form(data):
    pytest.importorskip("pyjaspar")
    stem = f"{data}/motifs/JASPAR2024_CORE_fungi_non-redundant_pfms"
    first, *others = map(read_matrices, [f"{stem}_transfac.txt", f"{stem}_meme.txt", "JASPAR2024:fungi"])
    assert len(first) == 178
    for matrices in others:
        for one, other in zip(first, matrices, strict=True):
            assert (one.id, one.name) == (other.id, other.name)
            np.testing.assert_allclose(one.frequencies, other.frequencies, atol=2e-6)
    with pytest.raises(InputError, match="no group 'moulds'"):
        read_matrices("JASPAR2024:moulds")


def test_published_samples(data):
    for name, widths in {"SRF.pfm": [12], "transfac.dat": [12, 10], "minimal_test.meme": [18, 18, 19]}.items():
        assert [len(matrix.frequencies) for matrix in read_matrices(data / "motifs" / name)] == widths


def test_fasta_titles(saved):
    text = (
        ">a first\r\nAC\r\ngt\r\n\r\n>b::I:1-3(+)\nNNA\n>c(-)\nA\n>ENSG1|MYC\nC\n>NM_1_up_2000_chr1_5_f\nG\n>a\nACGT\n"
    )
    sequences, symbols = read_promoters(saved(text, "p.fa.gz"))
    assert sequences == {"a": "ACgt", "b": "NNA", "c": "A", "ENSG1": "C", "NM_1": "G"}
    assert symbols["ENSG1"] == "MYC"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no sequence"),
        ("ACGT\n", "holds no sequence"),
        (">a\nAC\n>b\nMKLV\n", r"record 2 \(b\) is not DNA: it has 'L' at base 3"),
        (">a\nAC\n>a\nGG\n", r"record 2 \(a\) is a second, different promoter"),
        (">\nAC\n", "record 1 .* no gene id"),
    ],
)
def test_bad_fasta(saved, text, message):
    with pytest.raises(InputError, match=rf"input\.txt.*{message}"):
        read_promoters(saved(text))


def test_titles_of_biomart_and_the_table_browser(saved):
    text = ">ENSG00000141510|ENST00000269305|17|TP53\nA\n>hg38_ncbiRefSeq_NM_1.1 range=chr1:1-2\nC\n"
    assert read_promoters(saved(text))[1] == {"ENSG00000141510": "TP53", "NM_1.1": ""}


@pytest.mark.parametrize(
    "line", ['"I"\t99999\t2e+05\t"a"\t0\t"+"\n', 'I\t.\tgene\t1e+05\t200000\t.\t+\t.\t"gene_id ""a"";"\n']
)
def test_annotation_saved_by_r_or_a_spreadsheet(saved, line):
    assert read_annotation(saved(line), []) == {"a": ("I", "+", 99_999, 200_000, "")}


@pytest.mark.parametrize(
    "features",
    [
        ['gene 5 gene_id "a"; gene_symbol "A";', 'exon 1 gene_id "a";', 'transcript 5 gene_id "b";',
         'exon 7 gene_id "b";', 'exon 7 gene_id "c";', 'exon 5 gene_id "c";'],
        ["exon 1 Parent=t", "lnc_RNA 1 ID=t;Parent=gene:a", "gene 5 ID=gene:a;Name=A", "mRNA 5 ID=u;Parent=b",
         "exon 7 Parent=u", "CDS 5 ID=c", "region 1 ID=I"],
        ["gene 5 ID=a;locus_tag=x;gene=A", "CDS 1 ID=p;locus_tag=x", "gene 5 locus_tag=b;pseudo=", "CDS 5 locus_tag=c"],
    ],
)  # fmt: skip
def test_every_gene_is_placed_by_the_best_lines_that_it_has(saved, features):
    lines = ["I\t.\t{}\t{}\t9\t.\t+\t.\t{}".format(*each.split(maxsplit=2)) for each in features]
    genes = read_annotation(saved("\n".join(lines)), [])
    assert {gene: (each.start, each.symbol) for gene, each in genes.items()} == {
        "a": (4, "A"),
        "b": (4, ""),
        "c": (4, ""),
    }


GENOME = ">I first\nACGTTGcaNA\nGGATCCAATC\n>Mito\nAACCGGTT\n"
GENES = [("chrI", 11, 14, "+", "plus"), ("chrI", 3, 5, "-", "minus"), ("chrI", 3, 9, "+", "first")]
GENES += [("chrI", 12, 18, "-", "last"), ("chrM", 5, 8, "+", "mito"), ("chrZ", 5, 8, "+", "lost")]


@pytest.mark.parametrize(
    ("head", "line", "tail"),
    [
        ("track name=genes\n", "{0}\t{5}\t{2}\t{4}\t0\t{3}\n", ""),
        ("", "{0} {5} {2} {4} 0 {3}\n", ""),
        ("##gff-version 3\n", "{0}\t.\tgene\t{1}\t{2}\t.\t{3}\t.\tID=gene:{4};Note=a b\n", "##FASTA\n>I\nAC\n"),
        ("I\t.\tmRNA\t1\t2\t.\t+\t.\tID=t;Parent=plus\n", "{0}\t.\tncRNA_gene\t{1}\t{2}\t.\t{3}\t.\tID={4}\n", ""),
        ("", '{0}\t.\tgene\t{1}\t{2}\t.\t{3}\t.\tgene_id "{4}"; gene_name "X";\n', ""),
        ("", "".join(f'{{0}}\t.\texon\t{at}\t{at}\t.\t{{3}}\t.\tgene_id "{{4}}";\n' for at in ("{2}", "{1}")), ""),
    ],
)
def test_promoters_are_cut_by_strand_and_clipped(saved, head, line, tail):
    notes = []
    genes = read_annotation(saved(head + "".join(line.format(*gene, gene[1] - 1) for gene in GENES) + tail), notes)
    promoters = cut_promoters(saved(GENOME, "genome.fa.gz"), genes, 4, notes)
    assert promoters == {"plus": "caNA", "minus": "NtgC", "first": "AC", "last": "GA", "mito": "AACC"}
    assert len(notes) == 1
    assert "chrZ" in notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "holds no genes"),
        ("I\t1\t5\ta\t0\t+\nI\t1\t5\n", "line 2: this is not"),
        ("I\t5\t1\ta\t0\t+\n", "line 1: .* start before its end"),
        ("I\t1\t5\ta\t0\t.\n", "strand"),
        ("NC_1\t1\t5\ta\t0\t+\n", r"\(NC_1\) are not in .*\(I, Mito\)"),
        ("I\t100\t105\ta\t0\t+\n", "one assembly"),
    ],
)
def test_bad_annotation(saved, text, message):
    with pytest.raises(InputError, match=message):
        cut_promoters(saved(GENOME, "genome.fa"), read_annotation(saved(text), []), 4, [])


def test_yeast_promoters_equal_the_published_ones(data):
    records = gzip.decompress((data / "yeast/promoters_1000bp.fa.gz").read_bytes()).decode().split(">")[1:]
    expected = {record.split()[0]: "".join(record.split("\n")[1:]) for record in records}
    genome = data / "yeast/genome.fa.gz"
    assert len(expected) == 6709
    assert cut_promoters(genome, read_annotation(data / "yeast/orfs.bed", []), 1000, []) == expected
    # SGD's later annotation, with chrI for I, has moved a few start codons.
    later = cut_promoters(genome, read_annotation(data / "yeast/genes.gff.gz", []), 1000, [])
    assert sum(later.get(gene) == letters for gene, letters in expected.items()) > 6500

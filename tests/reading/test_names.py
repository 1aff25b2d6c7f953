"""Gene lists, identifiers, sample sheets and labels."""

import pandas as pd
import pytest

from kgica_dask import InputError
from kgica_dask.genes.identifiers import GeneIndex, group_probes
from kgica_dask.genes.lists import read_gene_list, read_gene_sets
from kgica_dask.reading.samples import read_labels, read_sample_sheet
from kgica_dask.timecourse.sheet import describe_samples

GENES = ["CLN2", "ADE5,7", "HO", "MCD1"]


@pytest.fixture
def save(tmp_path):
    def write(text, name="file.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffCLN2\n  ADE5,7 \n\nHO\nMCD1\nHO",
        "# my genes\nGene symbol\nCLN2\nADE5,7\nHO  # mating\nMCD1\n",
        "SET_NAME\n> what it is\nCLN2\nADE5,7\nHO\nMCD1\n",
        "- CLN2\n- ADE5,7\n- HO\n- MCD1\n",
        "CLN2\nADE5,7 HO\nMCD1\n\nHO",
        '"","x"\n"1","CLN2"\n"2","ADE5,7"\n"3","HO"\n"4","MCD1"\n',
        '"x"\n"1" "CLN2"\n"2" "ADE5,7"\n"3" "HO"\n"4" "MCD1"\n',
        "gene score\nCLN2 1.5\nADE5,7 2\nHO 3\nMCD1 4\n",
        "1 CLN2\n2 ADE5,7\n3 HO\n4 MCD1\n",
        "1. CLN2\n2. ADE5,7\n3. HO\n4. MCD1\n",
        "CLN2\t1.5\nADE5,7\t2\nHO\t3\nMCD1\t4\n",
        "CLN2\ta cyclin\nADE5,7\nHO\tan endonuclease\nMCD1\tcohesin\n",
        "Table 1. Known genes\n\nphase\tgene\tscore\nG1\tCLN2\t1\nS\tADE5,7\t2\nG1\tHO\t3\nG1\tMCD1\t4\n",
    ],
)
def test_gene_lists_as_typed(save, text):
    assert list(read_gene_list(save(text))) == GENES


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("TOC1\nGI\nLHY\n", "TOC1 GI LHY"),
        ("GI\t1\nLHY\t2\n", "GI LHY"),
        ("per,tim,cyc\nnan,vri\n", "per tim cyc nan vri"),
        ("7157,4609,1956\n672,675\n", "7157 4609 1956 672 675"),
        ("['TP53', 'MYC', 'EGFR']", "TP53 MYC EGFR"),
    ],
)
def test_names_that_look_like_something_else(save, text, names):
    assert list(read_gene_list(save(text))) == names.split()


def test_a_part_of_a_file_in_a_folder_with_a_hash(save, tmp_path):
    (tmp_path / "run.1#2").mkdir()
    assert list(read_gene_list(save("S\t\tA\nT\t\tB\n", "run.1#2/é [1]*.gmt") + "#T")) == ["B"]


@pytest.mark.parametrize(
    "text",
    [
        "gene,term\nA,x\nA,y\nA,z\nB,x\n",
        '"","gs_name","gene_symbol","entrez"\n"1","x","A",1\n"2","x","B",2\n"3","y","A",1\n"4","z","A",1\n',
        "term\tgene\n1\tx\tA\n2\tx\tB\n3\ty\tA\n4\tz\tA\n",
        "x\t\tA\tB\ny\t\tA\nz\t\tA\n",
    ],
)
def test_tables_of_sets(save, text):
    assert read_gene_sets(save(text)) == {"x": ["A", "B"], "y": ["A"], "z": ["A"]}


def test_tables_of_sets_without_headings(save):
    assert read_gene_sets(save("w,y,z\nA,B,C\nD,,E\nF,,\n")) == {"w": [*"ADF"], "y": ["B"], "z": [*"CE"]}
    assert read_gene_sets(save("A\tGO:1\nA\tGO:2\n")) == {"GO:1": ["A"], "GO:2": ["A"]}
    with pytest.raises(InputError, match="rows or its columns"):
        read_gene_sets(save("w,y,z\nA,B,C\nD,E,F\n"))


def test_ids_that_pandas_wrote_as_floats(save):
    assert GeneIndex(["7157", "1.5"], save("entrez,symbol\n7157.0,TP53\n1,A//B\n")).labels == ["TP53", "1.5"]
    assert GeneIndex(["1"], save("entrez,symbol\n1.0,A//B\n")).labels == ["A /// B"]


def test_row_numbers_are_not_taken_for_sample_names(save):
    sheet = '"","{}","class"\n"1",2,"b"\n"2",1,"a"\n'
    assert read_labels(save(sheet.format("id")), ["1", "2"]).tolist() == ["a", "b"]
    with pytest.raises(InputError, match="could each name the samples"):
        read_labels(save(sheet.format("mouse")), ["1", "2"])


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ("t.1 t.2 t.10", [1, 2, 10]),
        ("day-0 day-1 day-2", [0, 1, 2]),
        ("D-1 D0 D2", [-1, 0, 2]),
        (".5h 6hr 12hours", [0.5, 6, 12]),
    ],
)
def test_times_as_typed(times, expected):
    sheet = pd.DataFrame({"time": times.split()}, [*"abc"])
    assert describe_samples(sheet, "time", None, None)["time"].tolist() == expected


def test_birth_is_not_before_the_embryo():
    with pytest.raises(InputError, match="mixes units"):
        describe_samples(pd.DataFrame({"time": ["E10.5", "P0"]}, [*"ab"]), "time", None, None)


def test_lists_merge_and_keep_their_sources(save):
    sets, table = save("S1\t\tA1\tB1\nS2\t\tC1\n", "s.gmt"), save("id,symbol\n1,B1\n2,D1\n", "t.csv")
    merged = read_gene_list([f"{sets}#s1", f"{table}#symbol", "E1"])
    assert merged == {"A1": "s.gmt#s1", "B1": "s.gmt#s1; t.csv#symbol", "D1": "t.csv#symbol", "E1": ""}
    for source, message in ((sets, "holds 2 sets"), (f"{sets}#S3", "S1, S2"), (["typo.txt"], "no file typo.txt")):
        with pytest.raises(InputError, match=message):
            read_gene_list(source)


def test_lists_in_workbooks(tmp_path):
    pd.DataFrame({"score": 1.5, "up": GENES}).to_excel(book := tmp_path / "b.xlsx", sheet_name="S", index=False)
    for part in ("", "#S", "#up", "#S#up"):
        assert list(read_gene_list(f"{book}{part}")) == GENES


def test_gene_sets(save):
    assert read_gene_sets(save("gene,term\nA,x\nB,x\nC,y\n")) == {"x": ["A", "B"], "y": ["C"]}
    for text, message in (("S\t\tA\nS\t\tB\n", "name of its own"), ("A\nB\n", "no gene sets")):
        with pytest.raises(InputError, match=message):
            read_gene_sets(save(text, "s.gmt"))


def outcome(index, names):
    table = index.match(names).table
    return list(zip(table["status"], table["gene"], strict=True))


def test_spellings():
    index = GeneIndex(["TP53", "ENSG00000141510.16", "A /// B", "Dl", "dl", "1-Mar", "YAL001C.1"])
    assert outcome(
        index, [" tp53", "ENSG00000141510.2", "b", "dl", "DL", "1-Mar", "43891", "YAL001C", "TP53 /// Q"]
    ) == [
        ("matched", "TP53"),
        ("matched", "ENSG00000141510.16"),
        ("matched", "A /// B"),
        ("matched", "dl"),
        ("ambiguous", "Dl, dl"),
        ("date", ""),
        ("date", ""),
        ("absent", ""),
        ("matched", "TP53"),
    ]
    assert outcome(GeneIndex(["43891", "7157"]), ["43891", 7157]) == [("matched", "43891"), ("matched", "7157")]


def test_aliases(save):
    table = save("ORF\tsymbol\taliases\nY1\tA\tOLD|TWICE|C\nY2\tB\tTWICE|A\nY3\tC\tFAR\nY4\tD\tFAR\n")
    assert outcome(GeneIndex(["Y1", "Y2", "Y4"], table), ["A", "old", "TWICE", "C", "FAR", "OLD/B", "A(B)", "A/B"]) == [
        ("matched", "Y1"),
        ("matched", "Y1"),
        ("ambiguous", "Y1, Y2"),
        ("absent", ""),
        ("ambiguous", "Y4"),
        ("matched", "Y2"),
        ("matched", "Y1"),
        ("ambiguous", "Y1, Y2"),
    ]
    assert outcome(GeneIndex(["A", "B"], table), ["Y2", "OLD"]) == [("matched", "B"), ("matched", "A")]
    plain = GeneIndex(["Y1", "Y2"], save("OLD\tY1\nTWICE\tY1\nTWICE\tY2\n"))
    assert outcome(plain, ["OLD", "TWICE"]) == [("matched", "Y1"), ("ambiguous", "Y1, Y2")]


@pytest.mark.parametrize(
    "text",
    [
        "p1\tA\np2\tA\np3\tB\np3\tA\np4\t---\n",
        "Gene name,AFFY probe\nA,p1\nA,p2\nA,p3\nB,p3\nZ,\n",
        "^PLATFORM = GPL1\n#ID = probe\n!platform_table_begin\nID\tGB_ACC\tGene Symbol\n"
        "p1\tN1\tA\np2\tN2\tA\np3\tN3\tB///A\np4\t\t\n!platform_table_end\n^SAMPLE = GSM1\np4\t5\tA\n",
        "#ID = probe\nID\tstart\tgene_assignment\np1\t1\tN1 // A // x, y\np2\t2\tN1 // A // x /// N2 // A // x\n"
        "p3\t3\tN3 // B // x /// N1 // A // x\np4\t4\t---\n",
    ],
)
def test_probe_maps(save, text):
    index = GeneIndex(["p1", "p2", "p3", "p4"], save(text))
    assert index.labels == ["A", "A", "A /// B", "p4"]
    assert [index.match([name]).rows.tolist() for name in ("A", "B", "p1")] == [[0, 1, 2], [2], [0, 1, 2]]


def test_probes_that_share_a_gene_share_a_group():
    assert group_probes(["A", "C", "B /// C", "D", "A /// B"]).tolist() == [0, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("text", "samples"),
    [
        ("sample\tclass\ns2\tb\ns1\ta\nextra\tc\n", ["s1", "s2"]),
        ("s2,b\ns1,a\n", ["s1", "s2"]),
        ("sample,class\n2.0,b\n1.0,a\n", ["001", "002"]),
        ("class\ns2\tb\ns1\ta\n", ["s1", "s2"]),
        ("Samples of the study\n\nclass;ID\nb; S2\na;S1 \n;\n", ["s1", "s2"]),
        ("sample,class\n2-x,b\n1-x,a\n", ["X1.x", "X2.x"]),
        ("sample,class\nwt_2,b\nwt_1,a\n", ["/maps/wt_1.sorted.bam", "/maps/wt_2.sorted.bam"]),
        ("sample,class\nGSM12,b\nGSM1,a\n", ["GSM1_x.CEL.gz", "GSM12_y.CEL.gz"]),
        ("file,condition,lanes\nuntreated1fb,b,2\ntreated1fb,a,2\n", ["treated1", "untreated1"]),
        ('!Sample_title\t"t2"\t"t1"\n!Sample_geo_accession\t"GSM2"\t"GSM1"\n'
         '!Sample_characteristics_ch1\t"group: b"\t"group: a"\n', ["t1", "t2"]),
        ("^SUBSET = 1\n!subset_description = a\n!subset_sample_id = GSM1\n!subset_type = disease state\n"
         "^SUBSET = 2\n!subset_description = b\n!subset_sample_id = GSM2\n!subset_type = disease state\n",
         ["GSM1", "GSM2"]),
    ],
)  # fmt: skip
def test_labels_join_by_name(save, text, samples):
    assert read_labels(save(text), samples).to_dict() == dict(zip(samples, "ab", strict=True))


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("sample,class\ns1,a\ns20,b\n", "s.csv", "no row for 1 .* s2"),
        ("sample,class\ns1,a\ns2,b\ns2,a\n", "s.csv", "several different rows for s2"),
        ("sample,class\ns1,a\ns2,NA\n", "s.csv", "no 'class' for s2"),
        ("sample,sex,site\ns1,f,x\ns2,m,y\n", "s.csv", "no single column"),
        ("sample,patient\ns1,p1\ns2,p2\n", "s.csv", "no single column"),
        ("sample class\ns1 ALL\ns2 ALL relapse\ns3 AML\ns4 AML\ns5 AML\n", "s.txt", "s2, ALL, relapse has more cells"),
        ("3 2 1\n0 1 1\n", "s.cls", "3 labels for 2 samples"),
        ("3 2 1\n0 1\n", "s.cls", "declares 3"),
        ("", "s.csv", "empty"),
    ],
)
def test_faults_of_labels(save, text, name, message):
    with pytest.raises(InputError, match=message):
        read_labels(save(text, name), ["s1", "s2"])


def test_labels_from_python():
    for source in ({"s2": "Tumor", "s1": "tumor", "s3": "tumor"}, ["tumor"] * 3):
        assert list(read_labels(source, ["s1", "s2", "s3"])) == ["tumor"] * 3
    sheet = pd.DataFrame({"time": [1.0, 2.5]}, ["s2", "s1"])
    assert read_sample_sheet(sheet, ["s1", "s2", "s3"], partial=True)["time"].to_dict() == {"s1": "2.5", "s2": "1"}


def test_files_as_people_saved_them(data):
    folder = data / "as-saved"
    for name, counts in (("ALL_vs_AML_train_set_38_sorted", {"0": 27, "1": 11}), ("P53", {"MUT": 33, "WT": 17})):
        assert read_labels(folder / f"{name}.cls", range(sum(counts.values()))).value_counts().to_dict() == counts
    assert [len(read_gene_list(folder / name)) for name in ("lm_epsilon_n978.grp", "gene_list.txt")] == [978, 856 - 56]
    assert [*map(len, read_gene_sets(folder / "query_up.gmt").values())] == [14, 63, 23, 50, 163, 34, 29, 56]
    assert [*map(len, read_gene_sets(folder / "lm_probes.gmx").values())] == [978, 979, 786]
    assert GeneIndex(["200000_s_at"], folder / "GPL97.head.annot").labels == ["PRPF8"]
    assert read_labels(folder / "pasilla_sample_annotation.csv", ["untreated4", "treated2"]).tolist() == [
        "untreated",
        "treated",
    ]

"""Gene sets in other layouts than GMT's, and names that are no files."""

import pytest

from kgica_dask import InputError
from kgica_dask.genes.lists import read_gene_list, read_gene_sets

SETS = {"STAT1": ["IRF1", "GBP1", "TAP1", "CXCL9"], "TP53": ["MDM2", "BAX", "IRF1", "CDKN1A"]}


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("source,target,weight", "{tf},{gene},1"),
        ("TF\ttarget\timportance", "{tf}\t{gene}\t{at}.5"),
        ("tf,confidence,target,mor", "{tf},A,{gene},-1"),
        ("confidence,tf,target", "{grade},{tf},{gene}"),
        ("species,gene_id,cell type", "Hs,{gene},{tf}"),
        ("source target weight", "{tf} {gene} 1"),
        ("from,to", "{tf},{gene}"),
        ("regulated,regulator,score", "{gene},{tf},0.{at}"),
        (",a,b,mode", "{at},{tf},{gene},Activation"),
        ("", "{tf}\t{gene}\tActivation\t1234{at}"),
        ("", "{tf}\t{gene}"),
        ("", "{gene}\t{tf}"),
        ("p_val,avg_log2FC,cluster,gene", "0.0{at},1.{at},{tf},{gene}"),
    ],
)
def test_a_row_for_each_member(tmp_path, header, line):
    pairs = [(tf, genes[at]) for at in range(4) for tf, genes in SETS.items()]
    lines = [line.format(tf=tf, gene=gene, at=at, grade="AB"[at > 4]) for at, (tf, gene) in enumerate(pairs, 1)]
    (tmp_path / "net.txt").write_text("\n".join([header, *lines]))
    assert read_gene_sets(tmp_path / "net.txt") == SETS


@pytest.mark.parametrize("description", [None, "", "na", "KEGG", "{name}", "GO:000{at}", "a set", "http://x/{at}", "4"])
@pytest.mark.parametrize("kind", ["gmt", "gmx"])
def test_no_first_gene_is_taken_for_a_description(tmp_path, description, kind):
    second = [] if description is None else [description]
    rows = [
        [name, *(each.format(name=name, at=at) for each in second), *genes]
        for at, (name, genes) in enumerate(SETS.items())
    ]
    path = tmp_path / f"sets.{kind}"
    path.write_text("\n".join(map("\t".join, rows if kind == "gmt" else zip(*rows, strict=True))))
    assert read_gene_sets(path) == SETS


def test_codes_that_look_like_genes_but_are_in_no_set(tmp_path):
    sets = {f"set {at}": [f"G{at + step}" for step in range(5)] for at in range(30)}
    lines = ["\t".join([name, f"WP{at}", *genes]) for at, (name, genes) in enumerate(sets.items())]
    (tmp_path / "sets.gmt").write_text("\n".join(lines))
    assert read_gene_sets(tmp_path / "sets.gmt") == sets


def test_sets_with_and_without_descriptions_in_one_file(tmp_path):
    (tmp_path / "sets.gmt").write_text("a\tIRF1\tGBP1\nb\ta set\tBAX1\nc\tKEGG\tFOS\nd\tna\tJUN\ne\t\tMYC\n")
    sets = read_gene_sets(tmp_path / "sets.gmt")
    assert list(sets.values()) == [["IRF1", "GBP1"], ["BAX1"], ["FOS"], ["JUN"], ["MYC"]]


def test_two_columns_that_could_name_the_sets(tmp_path):
    rows = [f"G{at},type{at % 2},organ{at % 3}" for at in range(12)]
    (tmp_path / "markers.csv").write_text("\n".join(["gene,cell,organ", *rows]))
    with pytest.raises(InputError, match="'cell', 'organ' could each name the sets"):
        read_gene_sets(tmp_path / "markers.csv")


def test_a_gene_is_not_read_as_a_file_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "TP53").write_text("EGFR\n")
    assert list(read_gene_list(["TP53", "MYC"])) == ["TP53", "MYC"]
    assert list(read_gene_list([tmp_path / "TP53", "./TP53", "MYC"])) == ["EGFR", "MYC"]
    assert list(read_gene_list("TP53")) == ["EGFR"]

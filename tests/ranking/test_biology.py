"""Lists whose right answer is in the textbooks, on public studies."""

import pytest

from kgica_dask import rank_genes
from kgica_dask.genes.lists import read_gene_sets
from kgica_dask.ranking.output import files, headline

LIVER = "ALB APOA1 APOA2 APOB APOC3 FGA FGB FGG TTR SERPINA1 AHSG AFP TF APOH AMBP"
HIF = "CA9 VEGFA SLC2A1 BNIP3 PGK1 LDHA ADM NDRG1 EGLN3 PDK1 HK2 ENO1"
ANDROGEN = "KLK3 KLK2 TMPRSS2 NKX3-1 FKBP5 SLC45A3 STEAP4 PMEPA1 ABCC4 ELL2 ACSL3 HERC3"
QUICK = {"restarts": 2, "max_clusters": 5, "repeats": 1}


@pytest.fixture(scope="module")
def hypoxia(data):
    def rank(genes, **options):
        sheet = data / "human/GSE18494_hypoxia_samples.tsv"
        return rank_genes(data / "human/GSE18494_hypoxia.tsv", genes.split(), samples=sheet, **(QUICK | options))

    return rank


@pytest.fixture(scope="module")
def hallmark(data):
    return read_gene_sets(data / "human/hallmark.gmt")["HALLMARK_HYPOXIA"]


def test_liver_genes_only_tell_the_cell_lines_apart(hypoxia):
    result = hypoxia(LIVER)
    follows = result.attrs["summary"]["follows"]
    assert follows["cell_line"] > 0.95 > 0.02 > follows["hours_hypoxia"]
    assert "follow cell_line (100%), not hours_hypoxia (0%)" in headline(result)
    assert "adjust='cell_line'" in headline(result)


def test_a_pathway_among_liver_genes_is_not_lost(hypoxia, hallmark):
    tables = files(hypoxia(f"{LIVER} {HIF}"))
    parts, taken = tables["parts.tsv"], tables["shortlist.tsv"]
    assert [set(genes.split(", ")) for genes in parts["known_genes"]] == [set(LIVER.split()), set(HIF.split())]
    assert taken["gene"].head(100).isin(hallmark).sum() >= 10


def test_three_genes_bring_the_pathway_once_cell_lines_are_adjusted_for(hypoxia, hallmark):
    ranking = files(hypoxia("CA9 VEGFA SLC2A1", adjust="cell_line", method="consensus"))["ranking.tsv"]
    assert ranking["gene"].head(100).isin(hallmark).sum() >= 45


def test_the_shortlist_for_hypoxia_with_the_design(hypoxia, hallmark):
    tables = files(hypoxia(HIF, adjust="cell_line", contrast="hours_hypoxia:12,0"))
    taken = tables["shortlist.tsv"].set_index("gene")
    assert taken["direction"][["PLOD2", "SLC2A3", "INSIG2", "P4HA1"]].tolist() == ["up"] * 4
    assert taken.index.isin(hallmark).mean() > 0.2
    assert tables["modes.tsv"]["follows"][0] == "hours_hypoxia"


def test_androgen_targets_in_a_small_drug_study(data):
    matrix, name = data / "compendium/human/SRP026387_prostate_adt.tsv.gz", "SRP026387_prostate_adt.tsv"
    alone = headline(rank_genes(matrix, ANDROGEN.split(), **QUICK))
    assert "no signal" not in alone
    assert "share a signal" in alone or "The ranking may still be right" in alone
    sheet = data / "compendium/labels" / name
    result = rank_genes(matrix, ANDROGEN.split(), samples=sheet, contrast="label:Post,Pre", **QUICK)
    taken = files(result)["shortlist.tsv"].set_index("gene")
    assert result.attrs["summary"]["verdict"] == "evidence"
    assert taken["direction"][["KLK4", "NCAPD3", "SORD"]].tolist() == ["down"] * 3

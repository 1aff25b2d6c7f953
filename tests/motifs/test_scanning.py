import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgica_dask import Execution, InputError, enrich_motifs, scan_motifs
from kgica_dask.motifs import scan
from kgica_dask.simulate.promoters import simulate_promoters
from kgica_dask.storage.store import open_store


def oracle_sites(sequence, counts, core_cutoff=0.9, matrix_cutoff=0.9):
    """MATCH, one window at a time: (start, strand, score) of each site."""
    rows = [dict(zip("ACGT", np.divide(row, sum(row)), strict=True)) for row in counts]
    information = [sum(f * math.log(4 * f) for f in row.values() if f) for row in rows]
    width, size = len(rows), min(5, len(rows))
    first = max(range(width - size + 1), key=lambda at: round(sum(information[at : at + size]), 10))

    def similarity(window, positions):
        low, high = (sum(information[i] * pick(rows[i].values()) for i in positions) for pick in (min, max))
        return (sum(information[i] * rows[i][window[i]] for i in positions) - low) / (high - low)

    sites = []
    for start in range(len(sequence) - width + 1):
        forward = sequence[start : start + width].upper()
        if set(forward) <= set("ACGT"):
            for strand, window in ((1, forward), (-1, forward.translate(str.maketrans("ACGT", "TGCA"))[::-1])):
                core, whole = similarity(window, range(first, first + size)), similarity(window, range(width))
                if core > core_cutoff - 1e-10 and whole > matrix_cutoff - 1e-10:
                    sites.append((start, strand, (core + whole) / 2))
    return sites


def word(letters):
    return np.eye(4)[["ACGT".index(letter) for letter in letters]]


@given(
    seed=st.integers(0, 2**32),
    widths=st.lists(st.integers(1, 36), min_size=1, max_size=3),
    cutoffs=st.tuples(*[st.sampled_from([0, 0.5, 0.75, 0.9, 1])] * 2),
)
def test_scores_equal_the_per_window_oracle(seed, widths, cutoffs):
    rng = np.random.default_rng(seed)
    matrices = {f"m{at}": rng.multinomial(21, rng.dirichlet([0.3] * 4, width)) for at, width in enumerate(widths)}
    best = "".join("ACGT"[base] for base in matrices["m0"].argmax(axis=1))
    sequences = {"whole": best, "ends": best + "N" + best, "short": best[1:] or "A"}
    for at in range(2):
        sequences[f"g{at}"] = "T" + "".join(rng.choice(list("ACGTacgt" * 6 + "NR"), rng.integers(60)))
    result = scan_motifs(sequences, matrices, core_cutoff=cutoffs[0], matrix_cutoff=cutoffs[1])
    for gene, letters in sequences.items():
        for motif, counts in matrices.items():
            expected = sum(score for *_, score in oracle_sites(letters, counts, *cutoffs))
            assert result["score"].sel(gene=gene, motif=motif) == pytest.approx(expected, rel=1e-6)


def test_no_site_spans_two_promoters_and_n_counts_for_nothing():
    result = scan_motifs({"a": "AAAGGC", "b": "CTTNNNN", "c": "ggccttA", "empty": "NN"}, {"m": word("GGCCTT")})
    assert result["score"].to_pandas()["m"].to_dict() == {"a": 0, "b": 0, "c": 1}
    assert result["length"].values.tolist() == [6, 3, 7]
    assert result["gc"].values == pytest.approx([3 / 6, 1 / 3, 4 / 7])
    assert "left out: empty" in result.attrs["notes"][0]


def test_site_positions_equal_the_oracle():
    genes = [f"g{at}" for at in range(40)]
    made = simulate_promoters(genes, genes[20:25], length=150, n_motifs=4)
    store = scan_motifs(made.sequences, made.matrices, matrix_cutoff=0.8)
    result = enrich_motifs(genes[24:19:-1], store, map_genes=3, permutations=10)
    assert result["top_gene"].values.tolist() == ["g24", "g23", "g22"]
    found = zip(
        result["top_gene"][result["site_gene"]].values,
        result["motif"][result["site_motif"]].values,
        result["site_start"].values,
        result["site_strand"].values,
        result["site_score"].values,
        strict=True,
    )
    expected = {
        (gene, motif, start - 150, strand): score
        for gene in genes[22:25]
        for motif, counts in made.matrices.items()
        for start, strand, score in oracle_sites(made.sequences[gene], counts, 0.9, 0.8)
    }
    assert len(expected) >= 6
    assert {site[:4]: site[4] for site in found} == pytest.approx(expected)


def test_scores_do_not_depend_on_blocks_workers_or_order(tmp_path, monkeypatch, two_process_client):
    made = simulate_promoters([f"g{at}" for at in range(50)], length=300)
    whole = scan_motifs(made.sequences, made.matrices, execution=Execution(workers=1))
    monkeypatch.setattr(scan, "BLOCK_BASES", 2100)
    backwards = [dict(reversed(each.items())) for each in (made.sequences, made.matrices)]
    with two_process_client():
        scan_motifs(*backwards, out=tmp_path / "m.zarr")
    stored = open_store(tmp_path / "m.zarr", "motifs")
    assert stored["score"].chunks == ((7,) * 7 + (1,), (20,))
    assert whole["score"].sum() > 0
    assert stored.equals(whole)


def test_nothing_else_is_overwritten(tmp_path):
    promoters, matrices, out = {"a": "ACGTAC"}, {"m": word("CGTA")}, tmp_path / "m.zarr"
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        scan_motifs(promoters, matrices, out=tmp_path, overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    scan_motifs(promoters, matrices, out=out)
    scan_motifs(promoters, matrices, out=out)
    with pytest.raises(InputError, match="overwrite=True"):
        scan_motifs({"b": "ACGTAC"}, matrices, out=out)
    assert open_store(out, "motifs")["gene"].values.tolist() == ["a"]
    assert scan_motifs({"b": "ACGTAC"}, matrices, out=out, overwrite=True)["gene"].values.tolist() == ["b"]


def test_a_ready_made_table_imports_and_takes_gc_from_promoters(tmp_path):
    (tmp_path / "t.tsv").write_text("gene\tMYC\tE2F1\nb\t0\t2.5\na\t1\t0\nc\t3\t1\n")
    plain = scan_motifs(table=tmp_path / "t.tsv", out=tmp_path / "m.zarr")
    assert plain["score"].to_pandas().T.to_dict("list") == {"a": [0, 1], "b": [2.5, 0], "c": [1, 3]}
    assert enrich_motifs(["a"], plain).attrs["summary"]["null"] == "uniform"
    with pytest.raises(InputError, match="needs promoters"):
        enrich_motifs(["a"], plain, null="matched")
    joined = scan_motifs({"A": "GGCA", "c": "ATTA", "d": "CC"}, table=tmp_path / "t.tsv")
    assert joined["gc"].to_pandas().to_dict() == {"a": 0.75, "c": 0}
    assert enrich_motifs(["a"], joined).attrs["summary"]["null"] == "matched"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"promoters": {"a": "AC"}}, "either `matrices`"),
        ({"matrices": {"m": word("AC")}}, "either `promoters`"),
        ({"matrices": {"m": word("AC")}, "genome": "g.fa"}, "both `genome` and `annotation`"),
        ({"matrices": {"m": word("AC")}, "promoters": {"a": "NN"}}, "no promoter has"),
        ({"table": pd.DataFrame({"E2F1": [1, np.nan], "MYC": [1, 2]}, ["a", "b"])}, "no score for b and E2F1"),
        ({"table": pd.DataFrame({"E2F1": [1, 2], "MYC": [1, 2]}, ["a", "a"])}, "more than one row for the gene a"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(InputError, match=message):
        scan_motifs(**arguments)

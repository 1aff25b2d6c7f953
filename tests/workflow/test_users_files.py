"""No command deletes or replaces a file that we did not write, nor without --overwrite one that was edited."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from kgica_dask import (
    Execution,
    InputError,
    import_expression,
    open_result,
    read_status,
    run_analysis,
    run_batch,
    save_result,
    scan_motifs,
    write_report,
)
from kgica_dask.report import page
from kgica_dask.report.content import Plot
from kgica_dask.storage.store import write_store
from kgica_dask.workflow import demo

KNOWN = [f"G{number}" for number in range(12)]
BATCH = f'out = "{{}}"\ndatasets.d = "{{}}"\npools.p = {KNOWN}\nrank.method = "variance"\n'
MOTIFS = '[motifs.m]\npromoters = "promoters.fa"\nmatrices = "motifs.jaspar"\n'
FIGURE = "out/figures/curve.svg"


def curve(result):
    return result.attrs["request"]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    """Small inputs in the working folder. Drawing and simulating are slow, and no part of these tests."""
    monkeypatch.chdir(tmp_path)
    for seed in range(2):
        values = np.random.default_rng(seed).normal(8, 1, (60, 6)).round(3)
        frame = pd.DataFrame(values, [f"G{number}" for number in range(60)], [*"abcdef"])
        frame.to_csv(f"matrix{seed}.tsv", sep="\t")
        Path(f"batch{seed}.toml").write_text(BATCH.format("out", f"matrix{seed}.tsv") + MOTIFS)
    Path("promoters.fa").write_text(">G1\nACGTACGTAA\n>G2\nTTGACGTCAT\n")
    Path("motifs.jaspar").write_text(">M1 ONE\nA [9 0 0 0 9]\nC [0 9 0 0 0]\nG [0 0 9 0 0]\nT [0 0 0 9 0]\n")
    monkeypatch.setattr(page, "render_report", lambda result: f"<title>{curve(result)} · kgica</title>")
    monkeypatch.setattr(page, "report_plots", lambda result: [Plot(curve, "", "")])
    monkeypatch.setattr(page, "figure_bytes", lambda figure, kind: f'<g id="figure_1">{figure}'.encode())
    monkeypatch.setattr(demo, "_simulate", lambda folder, seed: (folder / "known.txt").write_text(str(seed)))


def rank(out="out", variant=0, expression=None, known=KNOWN, **options):
    arguments = {"expression": expression or f"matrix{variant}.tsv", "known": known, "method": "variance", "repeats": 1}
    return run_analysis("rank", arguments, out, **options)


def scan(out, variant=0, **options):
    return scan_motifs("promoters.fa", "motifs.jaspar", out=out, core_cutoff=0.9 - variant / 10, **options)


def snapshot(root="."):
    """The content of each file, and the target of each link."""
    paths = [Path(folder, name) for folder, inner, files in os.walk(root) for name in inner + files]
    return {
        str(path): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def refused(command, *arguments, match=None, **options):
    before = snapshot()
    with pytest.raises(InputError, match=match):
        command(*arguments, **options)
    assert snapshot() == before


def plant(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


COMMANDS = {
    "import": lambda out, variant, overwrite: import_expression(f"matrix{variant}.tsv", out, overwrite=overwrite),
    "motifs": lambda out, variant, overwrite: scan(out, variant, overwrite=overwrite),
    "rank": lambda out, variant, overwrite: rank(out, variant, overwrite=overwrite),
    "no report": lambda out, variant, overwrite: rank(out, variant, overwrite=overwrite, report=False),
    "save": lambda out, _, overwrite: save_result(open_result("saved"), out, overwrite=overwrite),
    "report": lambda out, _, overwrite: write_report(out, ["svg"], overwrite=overwrite),
    "batch": lambda out, variant, overwrite: run_batch(f"batch{variant}.toml", out=out, overwrite=overwrite),
    "demo": lambda out, variant, overwrite: demo._place_inputs(Path(out), variant, overwrite),
    "pack": lambda out, variant, _: scan(f"{out}.zarr", variant, execution=Execution(checkpoints=out)),
}
NAMES = """
    summary.json report.html report.1.html ranking.tsv methods.tsv notes.txt known.txt simulated.json batch.json
    performance.html figures figures/curve.svg figures/mine.svg zarr.json expression/c.0.0 score/c.9.9 a.zarr/zarr.json
    results.zarr results.zarr/zarr.json results.zarr/mine results.zarr/score/c.7 results.zarr.partial/mine
    ../out.partial/mine ../out.lock.1 .kgica .kgica/mine .kgica/lock.x .kgica/journal.json .kgica/moves.json
    .kgica/checkpoints/mine.npz .kgica/checkpoints/mine.npy .kgica/checkpoints/d/mine.npz mine.npz pack-000000.zip
    rank/d/p/ranking.tsv motifs/m.zarr/mine
""".split()  # noqa: SIM905
TEXTS = ["mine", "{}", "[1]", '{"analysis": "rank", "request": 1, "files": {"notes.txt": "0"}, "analyses": {}}'[:-1]]
EDITS = st.one_of(
    st.tuples(st.just("plant"), st.sampled_from(NAMES), st.sampled_from(TEXTS)),
    st.tuples(
        st.just("link"), st.sampled_from(NAMES), st.sampled_from(["saved/ranking.tsv", "saved/results.zarr", "no"])
    ),
    st.tuples(st.sampled_from(["edit", "delete"]), st.integers(0, 999), st.booleans()),
)
RUNS = st.tuples(st.integers(0, 1), st.booleans())


def change(kind, which, how, ours):
    """Do as a user might. Returns the path of a file that is now theirs."""
    if kind in ("edit", "delete"):
        # Most of our files are chunks, so half of the picks are among the others.
        files = sorted(name for name in ours if os.path.isfile(name) and (how or name.count("/") == 1))
        if not files:
            return None
        path = Path(files[which % len(files)])
        return path.unlink() if kind == "delete" else path.write_bytes(path.read_bytes() + b"edit") and str(path)
    path = Path(os.path.normpath(Path("out", which)))
    with suppress(OSError):
        if not os.path.lexists(path) and not any(parent.is_symlink() for parent in path.parents):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(how) if kind == "plant" else path.symlink_to(Path(how).absolute())
            return str(path)
    return None


@pytest.mark.parametrize("command", COMMANDS)
@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    earlier=st.sampled_from([None, *["same"] * 5, *COMMANDS]), edits=st.lists(EDITS, min_size=1, max_size=4), run=RUNS
)
@example(earlier="same", edits=[("edit", 0, False)], run=(0, False))
@example(earlier="same", edits=[("edit", 5, True)], run=(0, False))
@example(
    earlier=None, edits=[("plant", name, "mine") for name in ("ranking.tsv", "known.txt", "batch.json")], run=(0, True)
)
def test_no_file_that_we_did_not_write_changes(command, earlier, edits, run):
    for name in Path().glob("out*"):
        shutil.rmtree(name) if name.is_dir() and not name.is_symlink() else name.unlink()
    if not Path("saved").exists():
        rank("saved")
    given_files = snapshot()
    earlier = {"same": "rank" if command == "report" else command}.get(earlier, earlier)
    with suppress(InputError):
        COMMANDS.get(earlier, lambda *_: None)("out", 0, False)
    ours = snapshot().keys() - given_files.keys()
    theirs = {change(*edit, ours) for edit in edits} - {None}
    before, (variant, overwrite) = snapshot(), run
    with suppress(InputError):
        COMMANDS[command]("out", variant, overwrite)
    after = snapshot()
    for name in (theirs - ours if overwrite else theirs) | given_files.keys():
        assert after.get(name) == before.get(name), name


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("command", ["import", "motifs"])
def test_a_folder_of_stores_is_not_a_store(command, overwrite):
    import_expression("matrix0.tsv", "stores/a.zarr")
    scan("stores/b.zarr")
    refused(COMMANDS[command], "stores/", 0, overwrite, match="is not a store of")


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_users_report_outlives_a_run_without_one(overwrite):
    rank(report=False)
    plant("out/report.html")
    rank(report=False, overwrite=overwrite)
    refused(rank, overwrite=overwrite, match="report.html exists")
    refused(write_report, "out", overwrite=overwrite, match="report.html exists")
    assert Path("out/report.html").read_text() == "mine"


def test_our_report_goes_with_its_result_unless_edited():
    rank()
    rank(report=False)
    assert not Path("out/report.html").exists()
    rank()
    plant("out/report.html")
    rank(report=False)
    refused(rank, match="may have been edited")
    rank(overwrite=True)
    assert "kgica" in Path("out/report.html").read_text()


def test_an_edited_figure_is_kept():
    rank()
    write_report("out", ["svg"])
    rank(variant=1, overwrite=True)
    write_report("out", ["svg"])
    assert open_result("out").attrs["request"] in Path(FIGURE).read_text()
    plant(FIGURE)
    refused(write_report, "out", ["svg"], match="curve.svg may have been edited")
    write_report("out", ["svg"], overwrite=True)
    assert Path(FIGURE).read_text() != "mine"
    assert read_status("out")["out"].state == "finished"


def test_without_a_summary_an_edited_table_is_kept():
    rank()
    Path("out/summary.json").unlink()
    plant("out/ranking.tsv")
    refused(rank, match="ranking.tsv may have been edited")
    rank(overwrite=True)
    assert read_status("out")["out"].state == "finished"


def test_an_edited_summary_is_kept():
    rank()
    plant("out/summary.json", json.dumps(json.loads(Path("out/summary.json").read_text()) | {"my_note": "good"}))
    refused(rank, match="summary.json may have been edited")
    write_report("out")
    assert "my_note" in Path("out/summary.json").read_text()


@pytest.mark.parametrize("name", ["results.zarr/mine", "results.zarr.partial/mine", ".kgica/checkpoints/mine.npz"])
def test_a_file_among_ours_neither_goes_nor_stops_a_run(name):
    rank()
    plant(f"out/{name}")
    rank(variant=1, overwrite=True)
    assert Path(f"out/{name}").read_text() == "mine"
    assert read_status("out")["out"].state == "finished"


def test_a_linked_store_is_not_written_through():
    rank("saved")
    rank()
    shutil.rmtree("out/results.zarr")
    Path("out/results.zarr").symlink_to("../saved/results.zarr")
    refused(rank, variant=1, overwrite=True, match="results.zarr exists")


def test_the_output_is_never_an_input_or_inside_one():
    import_expression("matrix0.tsv", "s.zarr")
    Path("link").symlink_to("s.zarr")
    for out in ("s.zarr", "s.zarr/", "./s.zarr/inner", "link"):
        refused(rank, out, expression="s.zarr", overwrite=True, match="the input")
    refused(rank, "s.zarr", overwrite=True, match="is a zarr store")
    refused(import_expression, "s.zarr", "link", overwrite=True, match="is the input")
    rank()
    refused(rank, known="out/ranking.tsv", overwrite=True, match="would replace the input")
    scan("m.zarr")
    refused(run_analysis, "enrich", {"genes": "out", "motifs": "m.zarr"}, "out", overwrite=True, match="is the input")


@pytest.mark.parametrize("command", ["import", "motifs", "rank", "batch"])
def test_an_empty_name_is_no_output(command, monkeypatch):
    monkeypatch.setattr("kgica_dask.storage.claim.locked", None)  # So that a fault here cannot write anywhere.
    refused(COMMANDS[command], "", 0, False, match="empty")


def test_batches_of_one_name_are_told_apart_by_their_place():
    for variant in range(2):
        plant(f"{variant}/analysis.toml", BATCH.format("../out", f"../matrix{variant}.tsv"))
    run_batch("0/analysis.toml")
    refused(run_batch, "1/analysis.toml", match="another batch")
    run_batch("1/analysis.toml", overwrite=True)
    assert open_result("out/rank/d/p").attrs["inputs"]["expression"]["source"].endswith("matrix1.tsv")


def test_a_batch_replaces_its_own_results_and_no_others():
    rank("out/rank/d/p", variant=1)
    scan("out/motifs/m.zarr", variant=1)
    before = snapshot("out")
    assert {status.state for status in run_batch("batch0.toml").values()} == {"failed"}
    assert before.items() <= snapshot("out").items()
    run_batch("batch0.toml", overwrite=True)
    shutil.copy("matrix1.tsv", "matrix0.tsv")
    Path("promoters.fa").write_text(">G3\nACGTACGTAA\n")
    assert {(status.state, status.detail) for status in run_batch("batch0.toml").values()} == {("finished", "")}


def test_a_batch_keeps_a_users_record_and_page():
    plant("out/batch.json")
    refused(run_batch, "batch0.toml", overwrite=True, match="batch.json exists")
    Path("out/batch.json").rename("out/performance.html")
    plant("batch0.toml", 'performance_report = true\ncluster.kind = "processes"\n' + BATCH.format("out", "matrix0.tsv"))
    pytest.importorskip("bokeh")
    refused(run_batch, "batch0.toml", overwrite=True, match="performance.html exists")


def test_the_demo_keeps_a_users_inputs():
    plant("out/data/known.txt")
    refused(demo.run_demo, "out", overwrite=True, match="known.txt exists")
    write_store(xr.Dataset(), "other/index.zarr", "index")
    refused(demo.run_demo, "other", match="an index from another run")

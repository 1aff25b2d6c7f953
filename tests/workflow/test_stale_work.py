"""Work is reused only if the data and the code are the same, and what release 1.0 wrote is still known as ours."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from kgica_dask import (
    Execution,
    InputError,
    open_result,
    rank_genes,
    read_status,
    run_analysis,
    run_batch,
    write_report,
)
from kgica_dask.diagnosis.settings import FitRequest
from kgica_dask.ranking.settings import RankRequest
from kgica_dask.storage.batch_folder import BatchRecord
from kgica_dask.storage.code import hash_code
from kgica_dask.storage.content import content_hash
from kgica_dask.storage.locations import read_bytes
from kgica_dask.storage.provenance import asks_the_same, fingerprint, provenance
from kgica_dask.storage.sources import as_argument, is_file
from kgica_dask.storage.state import read_summary
from kgica_dask.workflow import jobs


@pytest.fixture
def old(tmp_path, monkeypatch):
    """Output folders as release 1.0 wrote them, beside their inputs."""
    shutil.unpack_archive(Path(__file__).with_name("release_1_outputs.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def rerun(**changes):
    arguments = {"expression": "expression.tsv", "known": ["known.txt"], "method": "variance"}
    return run_analysis("rank", arguments | changes, "rank")


def test_the_same_command_reruns_into_an_old_folder(old):
    report = Path("rank/report.html").read_bytes()
    with pytest.raises(InputError, match="other inputs or settings"):
        rerun(repeats=3)
    rerun()
    assert "code" in open_result("rank").attrs["versions"]
    assert read_status("rank")["rank"].state == "finished"
    assert Path("rank/report.1.html").read_bytes() == report
    rerun()
    assert not Path("rank/report.2.html").exists()


def test_another_programs_store_is_known_by_its_content(tmp_path, monkeypatch):
    """It is rewritten in place, and is wide enough to be reduced by tasks with checkpoints."""
    monkeypatch.setattr("kgica_dask.expression.prepare.EAGER_CELLS", 0)
    store, genes = tmp_path / "a.zarr", [f"G{number}" for number in range(40)]

    def rank(seed, **options):
        values = np.random.default_rng(seed).normal(8, 1, (40, 12))
        labels = {"gene": np.array(genes, object), "sample": np.array([*"abcdefghijkl"], object)}
        xr.Dataset({"x": (("gene", "sample"), values)}, labels).to_zarr(store, mode="a", consolidated=False)
        return rank_genes(store, genes[:12], method="correlation", max_dimensions=6, **options)

    execution = Execution(checkpoints=tmp_path / "kept")
    first, second = rank(0, execution=execution), rank(1, execution=execution)
    assert not first["score"].equals(second["score"])
    xr.testing.assert_equal(second["score"], rank(1)["score"])

    files = sorted(str(path) for path in store.rglob("*") if path.is_file())
    digests = [hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files]
    in_release_1 = {"source": str(store), "sha256": hashlib.sha256("\n".join(digests).encode()).hexdigest()}
    held = second.attrs | {"request": "old", "inputs": second.attrs["inputs"] | {"expression": in_release_1}}
    assert asks_the_same(held, second.attrs, RankRequest)


def test_a_default_that_has_changed_is_still_the_same_command():
    record = provenance("diagnose", FitRequest("matrix.tsv", labels="labels.tsv"))
    for repeats, is_same in ((10, True), (3, False)):
        held = record | {"request": "old", "settings": record["settings"] | {"repeats": repeats}, "versions": {}}
        assert asks_the_same(held, record, FitRequest) == is_same


def test_an_old_folders_edits_are_known(old):
    Path("rank/figures/roc_curves.svg").write_text(Path("rank/figures/roc_curves.svg").read_text() + "<!-- mine -->")
    with pytest.raises(InputError, match=r"roc_curves\.svg may have been edited"):
        write_report("rank", ["svg"])
    Path("rank/ranking.tsv").write_text("mine")
    with pytest.raises(InputError, match=r"ranking\.tsv may have been edited"):
        rerun()


def test_a_batch_redoes_what_other_code_did(old, monkeypatch):
    def details():
        return {name: (status.state, status.detail) for name, status in run_batch("batch.toml").items()}

    names = ["motifs/m.zarr", "rank/d/p"]
    assert details() == dict.fromkeys(names, ("finished", ""))
    assert details() == dict.fromkeys(names, ("finished", "unchanged"))
    monkeypatch.setattr(jobs, "CODE_HASH", "after a git pull")
    assert details() == dict.fromkeys(names, ("finished", ""))


def test_an_old_batch_owns_the_results_that_it_lists_and_that_have_its_inputs(old):
    held = read_summary("results/rank/d/p")
    changed = {name: each | {"sha256": "changed"} for name, each in held["inputs"].items()}
    others = {name: each | {"source": "/other/study"} for name, each in changed.items()}
    batch = BatchRecord("results", str(Path("batch.toml").absolute()), overwrite=False)
    assert batch.writer("rank/d/p").owns(held, {"inputs": changed})
    assert not batch.writer("rank/d/p").owns(held, {"inputs": others})
    assert not batch.writer("rank/d/by_hand").owns(held, {"inputs": changed})


def test_the_hash_of_the_code_follows_every_file(tmp_path):
    for place, end in (("a", b"\n"), ("b", b"\r\n")):
        (tmp_path / place / "numeric").mkdir(parents=True)
        (tmp_path / place / "numeric/lanes.py").write_bytes(b"WIDTH = 8" + end)
    assert hash_code(tmp_path / "a") == hash_code(tmp_path / "b")
    (tmp_path / "b/numeric/lanes.py").write_text("WIDTH = 4\n")
    assert hash_code(tmp_path / "a") != hash_code(tmp_path / "b")


def test_a_folders_hash_follows_its_files(tmp_path):
    folder, file = tmp_path / "counts", tmp_path / "counts/a/quant.sf"
    file.parent.mkdir(parents=True)
    file.write_text("1")
    seen = [fingerprint([str(folder)])["sha256"]]
    assert content_hash(str(shutil.copytree(folder, tmp_path / "copy"))) == seen[0]
    for change in (lambda: file.write_text("2"), lambda: file.parent.rename(folder / "b"), (folder / "new").touch):
        change()
        seen.append(fingerprint({"study": folder})[0]["sha256"])
    assert len(set(seen)) == 4


def test_a_bare_name_is_a_gene_except_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = fingerprint(["TP53", "MYC"], of_genes=True)
    for name in ("TP53", "NKX2.5", "genes.tab"):
        Path(name).write_text("EGFR")
    Path("MYC").mkdir()
    assert [name for name in ("TP53", "NKX2.5", "HLA-A/B", "genes.tab", "./TP53") if is_file(name)] == [
        "genes.tab",
        "./TP53",
    ]
    assert fingerprint(["TP53", "MYC"], of_genes=True) == before
    assert [as_argument(name) for name in ("TP53", "MYC")] == [Path("TP53"), "MYC"]


@pytest.fixture
def server():
    """Answers /STATUS/NAME with that status."""
    pytest.importorskip("aiohttp")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(int(self.path.split("/")[1]))
            self.send_header("Content-Length", "4")
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else b"TP53")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_busy_server_is_no_bad_input_and_gives_no_hash(server, tmp_path):
    assert content_hash(f"{server}/200/genes.txt") == hashlib.sha256(b"TP53").hexdigest()
    assert content_hash(f"{server}/404/genes.txt").startswith("unread")
    assert read_bytes(f"{server}/404/zarr.json") is None
    for status in (500, 503):
        for read in (content_hash, read_bytes):
            with pytest.raises(OSError, match=str(status)):
                read(f"{server}/{status}/genes.txt")
    blocks = "".join(f'datasets.d{code} = "{server}/{code}/a.tsv"\n' for code in (404, 503))
    (tmp_path / "batch.toml").write_text(f'out = "out"\n{blocks}pools.p = ["A"]\n[[rank]]')
    ended = run_batch(tmp_path / "batch.toml")
    assert [(each.state, each.bad_input) for each in ended.values()] == [("failed", True), ("failed", False)]

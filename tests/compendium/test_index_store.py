"""Building an index, keeping it current, and opening it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from kgica_dask import InputError, build_index, open_index
from kgica_dask.cli import app
from kgica_dask.compendium import build, merged
from kgica_dask.compendium.settings import IndexRequest


@pytest.fixture
def copies(folder, stored, tmp_path):
    return Path(shutil.copytree(folder, tmp_path / "studies")), Path(shutil.copytree(stored, tmp_path / "index.zarr"))


@pytest.fixture
def decomposed(monkeypatch):
    """The names of the studies that are decomposed from now on."""
    names, make_entry = [], build.make_entry
    monkeypatch.setattr(build, "make_entry", lambda study: (names.append(study.name), make_entry(study))[1])
    return names


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_rerun_adds_refreshes_and_drops_only_what_changed(copies, frames, quick, decomposed, tmp_path):
    studies, index = copies
    assert build.is_current(IndexRequest(studies, **quick), index)
    (studies / "study1.tsv").unlink()
    frames["study2"].iloc[:, :10].to_csv(studies / "study2.tsv", sep="\t")
    frames["study1"].iloc[:, 4:].to_csv(studies / "new.csv")
    assert not build.is_current(IndexRequest(studies, **quick), index)

    changes = build_index(studies, index, **quick).changes
    assert changes == {
        "added": ["new"],
        "refreshed": ["study2"],
        "dropped": ["study1"],
        "unchanged": ["study3", "study4"],
    }
    assert sorted(decomposed) == ["new", "study2"]
    build_index(sorted(studies.iterdir(), reverse=True), tmp_path / "fresh.zarr", **quick)
    assert contents(index) == contents(tmp_path / "fresh.zarr")


def test_a_killed_update_leaves_the_old_index_and_resumes(copies, truth, frames, quick, decomposed, monkeypatch):
    studies, index = copies
    before = open_index(index).score(truth.known)
    frames["study2"].iloc[:, :10].to_csv(studies / "study2.tsv", sep="\t")

    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(build.layout, "write_catalogue", killed)
        with pytest.raises(KeyboardInterrupt):
            build_index(studies, index, **quick)
    pd.testing.assert_series_equal(open_index(index).score(truth.known), before)
    assert build_index(studies, index, **quick).studies.loc["study2", "n_samples"] == 10
    assert decomposed == ["study2"]


def test_a_reader_that_meets_an_update_gets_the_new_index(copies, quick, monkeypatch):
    studies, index = copies
    (studies / "study4.tsv").unlink()
    open_store = merged.open_store

    def overtaken(*arguments, **options):
        monkeypatch.undo()
        build_index(studies, index, **quick)
        return open_store(*arguments, **options)

    monkeypatch.setattr(merged, "open_store", overtaken)
    assert list(open_index(index).studies.index) == ["study1", "study2", "study3"]


def test_damage_is_refused_and_then_repaired(copies, stored, quick, decomposed):
    studies, index = copies
    next(index.glob("merged/*/features/c*")).unlink()
    next(index.glob("studies/*/level/c*")).write_bytes(b"rot")
    with pytest.raises(InputError, match="damaged"):
        open_index(index)
    build_index(studies, index, **quick)
    assert len(decomposed) == 1
    assert open_index(index).merged.data.identical(open_index(stored).merged.data)


def test_unusable_and_repeated_studies_are_named_and_the_rest_go_on(copies, stored, frames, truth):
    studies, index = copies
    (studies / "broken.tsv").write_text("gene\ta\tb\n")
    frames["study1"].rename(index=lambda gene: f"probe{gene[1:]}_at").to_csv(studies / "probes.tsv", sep="\t")
    # The same measurements unlogged, with other names and in another order.
    (2 ** frames["study2"]).iloc[::-1, ::-1].add_prefix("x").to_csv(studies / "study2_again.csv")
    options = ["--out", str(index), "--restarts", "1", "--max-clusters", "2"]
    done = CliRunner().invoke(app, ["index", str(studies), *options])
    assert done.exit_code == 1
    assert "Left out broken" in done.stderr
    opened = open_index(index)
    assert sorted(opened.failed) == ["broken", "probes"]
    assert "id map" in opened.failed["probes"]
    assert opened.repeats == {"study2_again": "study2"}
    pd.testing.assert_series_equal(opened.score(truth.known), open_index(stored).score(truth.known))


def test_with_no_usable_study_the_index_stays(copies, quick):
    studies, index = copies
    before = contents(index)
    with pytest.raises(InputError, match=r"No study can be used.*\n  absent"):
        build_index([studies / "absent.tsv"], index, **quick)
    assert contents(index) == before


def test_a_folder_of_the_users_is_no_place_for_an_index(folder, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="is not a store"):
        build_index(folder, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_table_gives_each_study_its_own_map_scale_and_sheet(frames, truth, stored, quick, tmp_path):
    probes = {gene: f"{1000 + number}_at" for number, gene in enumerate(truth.genes)}
    frames["study1"].rename(index=probes).to_csv(tmp_path / "a.tsv", sep="\t")
    pd.DataFrame({"probe": probes.values(), "symbol": probes.keys()}).to_csv(tmp_path / "map.csv", index=False)
    (2 ** frames["study2"]).rename(index=str.lower).to_csv(tmp_path / "b.tsv", sep="\t")
    frames["study3"].to_csv(tmp_path / "c.tsv", sep="\t")
    sheet = pd.DataFrame({"sample": frames["study3"].columns, "arm": ["off", "on"] * 8, "batch": list("aabb") * 4})
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    (tmp_path / "studies.csv").write_text(
        "Name,File,ID map,Scale,Sample sheet,adjust,contrast,remark\n"
        'first,a.tsv,map.csv,,,,,old arrays\nsecond,b.tsv,,ratio,,,,\nthird,c.tsv,,,sheet.csv,batch,"arm:on,off",\n'
    )
    request = IndexRequest(tmp_path / "studies.csv")
    assert str(tmp_path / "map.csv") in request.inputs()["study_files"]
    index = build_index(request.studies, "memory://index.zarr", **quick)
    assert index.studies["scale"].to_dict() == {"first": "log", "second": "ratio", "third": "log"}
    assert (index.studies.loc["third", "contrast"], index.studies.loc["third", "adjusted"]) == (
        "on against off",
        ["batch"],
    )
    assert {gene.upper() for gene in index.genes} <= set(truth.genes)
    assert len(index.genes) <= len(truth.genes)
    measured = frames["study1"].index.intersection(truth.known)
    by_probe = open_index("memory://index.zarr").score([probes[gene] for gene in measured])
    pd.testing.assert_series_equal(by_probe, index.score(measured))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("study,file\nx,a.tsv\nx,b.tsv\n", "Two studies are called 'x'"),
        ("file,scale\na.tsv,log\nb.tsv,logg\n", "study 2: Setting 'scale'"),
        ("file,contrasts\na.tsv,age\n", "Head it 'contrast'"),
    ],
)
def test_faults_of_a_table(table, message, tmp_path):
    (tmp_path / "studies.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        build_index(tmp_path / "studies.csv", tmp_path / "index.zarr")


def test_format_1_of_the_index_opens(tmp_path):
    """Never regenerate index_format_1.zip. Its genes G00001 to G00020 follow one pattern in both studies."""
    shutil.unpack_archive(Path(__file__).parents[1] / "index_format_1.zip", tmp_path)
    index, module = open_index(tmp_path / "index.zarr"), [f"G{number:05d}" for number in range(1, 21)]
    assert list(index.studies["n_samples"]) == [10, 10]
    assert np.array_equal(np.sort(index.score(module[:10]).nlargest(20).index), module)

import pytest

from kgica_dask.storage import staging
from kgica_dask.storage.ownership import Changes


def test_a_kill_before_the_first_move_leaves_no_empty_folders(tmp_path, monkeypatch):
    def make_folders_and_die(source, target, names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True)
            raise SystemExit

    stage = staging.Stage(str(tmp_path))
    stage.write({"results.zarr/score/c.0": b"values", "summary.json": b"{}"})
    with monkeypatch.context() as patch:
        patch.setattr(staging, "move_files", make_folders_and_die)
        with pytest.raises(SystemExit):
            stage.commit(Changes(), "summary.json")
    assert (tmp_path / "results.zarr/score").is_dir()
    staging.settle(str(tmp_path))
    assert not (tmp_path / "results.zarr").exists()


def test_a_log_that_a_kill_cut_short_is_cleared(tmp_path):
    (tmp_path / ".kgica").mkdir()
    for name in ("moves.json.0a1b2c3d.partial", "journal.json.0a1b2c3d.partial", "mine.partial"):
        (tmp_path / ".kgica" / name).write_text("{")
    staging.settle(str(tmp_path))
    assert [path.name for path in (tmp_path / ".kgica").iterdir()] == ["mine.partial"]

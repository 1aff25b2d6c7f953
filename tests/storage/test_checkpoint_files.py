import hashlib

import numpy as np

from kgica_dask.storage import checkpoints


def test_arrays_come_back_with_their_names_types_and_order_in_memory(tmp_path):
    arrays = {
        "columns": np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)),
        "none": np.empty((0, 4), np.int16),
        "flag": np.array(True),
        "records": np.ones(2, [("hits", np.int64), ("sum", np.float64)]),
    }
    checkpoints.save(str(tmp_path), "key", arrays)
    loaded = checkpoints.load(str(tmp_path), "key")
    assert list(loaded) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)
    assert loaded["columns"].flags.f_contiguous


def test_what_a_stopped_run_of_release_1_left_is_cleared_but_no_users_file(tmp_path):
    (tmp_path / "task.npz").write_bytes(b"arrays" + hashlib.sha256(b"taskarrays").digest())
    for name in ("mine.npz", "mine.npy"):
        (tmp_path / name).write_bytes(b"arrays" * 20)
    checkpoints.clear(str(tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.npy", "mine.npz"]

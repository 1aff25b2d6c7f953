import dask.array as da
import dask.core
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from kgica_dask.errors import InputError
from kgica_dask.storage.store import open_store, read_record, write_store


def example(lazy=True):
    values = np.arange(60, dtype=np.float32).reshape(10, 6)
    values[:4] = 0
    return xr.Dataset(
        {
            "values": (("gene", "sample"), da.from_array(values, ((3, 4, 3), 6)) if lazy else values, {"unit": "x"}),
            "known": ("gene", np.arange(10) < 3),
            "label": ("sample", np.array(["a", "", "NA", "é", "nan", "1"], object)),
            "nothing": ("empty", np.array([], object)),
            "auc": 0.5,
        },
        {
            "gene": np.array([f"g{row}" for row in range(10)], object),
            "symbol": ("gene", np.array([*"ABCDEFGHIJ"], object)),
        },
        {"summary": {"p": None, "curve": [1.0, 2.0]}},
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lazy", [True, False])
@pytest.mark.parametrize("place", ["{}/a[1] b.zarr", "memory://{}/a.zarr"])
def test_round_trip(tmp_path, place, lazy):
    url = place.format(tmp_path)
    for _ in range(2):
        write_store(example(lazy), url, "expression")
    back = open_store(url, "expression", lazy=lazy)
    assert bool(back["values"].chunks) == lazy
    xr.testing.assert_identical(back.load(), example().load())
    assert {back[name].dtype for name in ("gene", "label", "nothing")} == {np.dtype(object)}


@pytest.mark.filterwarnings("error")
def test_plain_xarray_opens_it(tmp_path):
    write_store(example(), tmp_path / "a.zarr", "expression")
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "a.zarr", consolidated=False), example())
    assert [path.name for path in tmp_path.iterdir()] == ["a.zarr"]


@settings(max_examples=15)
@given(st.data())
def test_zarr_reads_any_array_as_it_was_written(tmp_path_factory, data):
    shape = data.draw(hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4))
    dtype = data.draw(st.sampled_from(["?", "u1", "i2", "i8", "f4", "f8", "O"]))
    values = data.draw(
        hnp.arrays(dtype, shape, elements=st.text(st.characters(codec="utf-8")) if dtype == "O" else None)
    )
    variable = xr.Variable([*"xyz"[: len(shape)]], values.T.copy().T if shape else values)
    chunks = tuple(data.draw(st.integers(1, 5)) for _ in shape)
    if shape and dtype != "O" and data.draw(st.booleans()):
        variable = variable.chunk(dict(zip(variable.dims, chunks, strict=True)))
    variable.encoding["chunks"] = chunks
    write_store(xr.Dataset({"a": variable}), url := tmp_path_factory.mktemp("any") / "a.zarr", "expression")
    np.testing.assert_array_equal(zarr.open_array(url / "a")[...], values)


@pytest.mark.parametrize("damage", ["delete", "truncate", "flip"])
def test_damage_to_any_file_is_refused(tmp_path, damage):
    url = tmp_path / "a.zarr"
    write_store(example(), url, "expression")
    files = [path for path in url.rglob("*") if path.is_file()]
    assert len(files) > 10
    for path in files:
        whole = path.read_bytes()
        flipped = whole.replace(b"2.0", b"3.0") if path.parent == url else whole[:-1] + bytes([whole[-1] ^ 1])
        path.unlink() if damage == "delete" else path.write_bytes(whole[:-3] if damage == "truncate" else flipped)
        with pytest.raises(InputError, match="damaged"):
            open_store(url, "expression").load()
        path.write_bytes(whole)


def test_a_failed_write_keeps_the_old_store(tmp_path):
    def fail(block):
        raise InputError("bad row")

    write_store(example(), tmp_path / "a.zarr", "expression")
    broken = example()
    broken["values"].data = broken["values"].data.map_blocks(fail, meta=np.empty((0, 0), np.float32))
    with pytest.raises(InputError, match="bad row"):
        write_store(broken, tmp_path / "a.zarr", "expression")
    xr.testing.assert_identical(open_store(tmp_path / "a.zarr", "expression"), example())
    assert [path.name for path in tmp_path.iterdir()] == ["a.zarr"]


def test_chunks_that_never_arrive_leave_no_store(tmp_path):
    with pytest.raises(OSError, match="did not arrive"):
        write_store(
            example(),
            tmp_path / "a.zarr",
            "expression",
            scheduler=lambda graph, keys, **_: dask.core.get(
                dict.fromkeys(dask.core.flatten(keys), np.zeros((0, 0))), keys
            ),
        )
    assert not list(tmp_path.iterdir())


def test_other_things_are_not_overwritten(tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/chapter.txt").write_text("mine")
    (tmp_path / "file").write_text("mine")
    example(lazy=False).drop_vars("nothing").to_zarr(tmp_path / "foreign", consolidated=False)
    write_store(example(), tmp_path / "motifs", "motifs")
    for name in ("thesis", "file", "foreign", "motifs"):
        with pytest.raises(InputError, match="exists"):
            write_store(example(), tmp_path / name, "expression")
        with pytest.raises(InputError):
            open_store(tmp_path / name, "expression")


def test_task_keys_follow_the_content(tmp_path):
    def written(name, dataset):
        write_store(dataset, tmp_path / name, "expression")
        return open_store(tmp_path / name, "expression")["values"].data.name, read_record(tmp_path / name)["sha256"]

    first = written("a", example())
    assert written("b", example()) == first
    changed = written("a", example().assign(values=lambda data: data["values"] + 1))
    assert not set(changed) & set(first)

"""Files, against NumPy and the safetensors package."""

import errno
import gc
import json
import os
import pickle
import struct

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from pairs import DTYPES, assert_same, pairs, random_values, shapes

import minitensor as mt

NPY_DTYPES = [dtype for dtype in DTYPES if dtype != "bfloat16"]
SHAPES = [(), (0,), (2, 0, 3), (5,), (2, 3, 4)]


def values(shape, dtype):
    return random_values(np.random.default_rng(1), shape, dtype, special=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.safetensors"


@pytest.fixture
def npy(tmp_path):
    return tmp_path / "file.npy"


def test_we_open_what_safetensors_writes(device, path):
    arrays = {f"{dtype} {shape}": values(shape, dtype) for dtype in DTYPES for shape in SHAPES}
    safetensors.numpy.save_file(arrays, path)
    loaded = mt.load(path)
    assert type(loaded) is dict and loaded.keys() == arrays.keys()
    for name, t in loaded.items():
        assert t.device == device
        assert_same(t, arrays[name])


@given(st.data(), shapes(), st.sampled_from(DTYPES))
def test_they_open_what_we_write(device, path, npy, data, shape, dtype):
    array, t = data.draw(pairs(shape, dtype))
    mt.save(path, {"t": t})
    assert_same(t, safetensors.numpy.load_file(path)["t"])
    if dtype != "bfloat16":
        mt.save(npy, t)
        assert_same(t, np.load(npy))
        assert (npy.stat().st_size - array.nbytes) % 64 == 0


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_we_open_what_numpy_writes(device, npy, version, order, byte_order):
    for dtype in NPY_DTYPES:
        for shape in SHAPES:
            array = values(shape, dtype).astype(np.dtype(dtype).newbyteorder(byte_order), order)
            with npy.open("wb") as file:
                np.lib.format.write_array(file, array, version)
            assert_same(mt.load(npy), array)


TEXTS = st.text(st.sampled_from('\0\n\x1f\x7f"\\/é\u2028😀') | st.characters(codec="utf-8"))


@given(st.lists(TEXTS, unique=True, max_size=4), st.dictionaries(TEXTS, TEXTS, max_size=3))
def test_any_text_is_a_name_or_metadata(path, names, metadata):
    arrays = {name: np.array(number) for number, name in enumerate(names)}
    wanted = {name: number for number, name in enumerate(names)}

    def check_that_we_read_it():
        with mt.open_file(path) as file:
            assert ({name: t.item() for name, t in file.items()}, file.metadata) == (
                wanted,
                metadata,
            )

    mt.save(path, arrays, metadata=metadata)
    assert list(mt.load(path)) == names
    check_that_we_read_it()
    with safetensors.safe_open(path, "numpy") as file:
        assert {name: file.get_tensor(name) for name in file.offset_keys()} == wanted
        assert (file.metadata() or {}) == metadata

    # Python's json escapes all that is not ASCII, and the safetensors package none of it.
    contents = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", contents)[0]
    header = json.dumps(json.loads(contents[8:end]), indent=1).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + contents[end:])
    check_that_we_read_it()
    safetensors.numpy.save_file(arrays, path, metadata or None)
    check_that_we_read_it()


def test_every_tensor_that_we_write_is_aligned(path):
    tensors = {dtype: mt.ones(3, dtype=dtype) for dtype in reversed(DTYPES)}
    mt.save(path, tensors)
    contents = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    for name, entry in json.loads(contents[8:start]).items():
        assert (start + entry["data_offsets"][0]) % tensors[name].dtype.itemsize == 0


def test_a_dtype_that_we_lack_spoils_no_other_tensor(device, path):
    safetensors.numpy.save_file({"odd": np.ones((2, 1), "complex64"), "fine": np.ones(2)}, path)
    with pytest.raises(mt.DTypeError, match=r'"odd".*C64.*complex64.*open_file'):
        mt.load(path)
    with mt.open_file(path) as file:
        assert "odd" in file and file.describe("odd") == ("C64", (2, 1))
        assert file.describe("fine") == (mt.float64, (2,)) and file["fine"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("dtype", "words"),
    [
        ("complex64", "complex64"),
        ("U3", "<U3"),
        ("datetime64[s]", r"M8\[s\]"),
        ("bfloat16", "bfloat16"),
        ([("é'\"", "f4", (2,)), (("title", "b"), [("c", "u1")])], "structured"),
    ],
)
def test_numpys_other_dtypes_are_named(npy, dtype, words):
    np.save(npy, np.zeros(2, dtype))
    with pytest.raises(mt.DTypeError, match=f"has dtype .*{words}.*which this library lacks"):
        mt.load(npy)


@pytest.mark.linux
def test_an_open_file_is_a_mapping(device, path):
    mt.save(path, {"b": mt.asarray([[1, 2], [3, 4]]), "a": mt.ones(())}, {"step": "7"})
    gc.collect()  # which may close what other tests left open
    descriptors = len(os.listdir("/proc/self/fd"))
    with mt.open_file(path, device="cpu") as file:
        assert (file.format, list(file), len(file)) == ("safetensors", ["b", "a"], 2)
        assert file["a"].device == "cpu" and file.get("c") is None and 3 not in file
        out = mt.empty((2, 2), dtype=mt.int64).T
        assert file.read("b", out=out) is out and out.tolist() == [[1, 2], [3, 4]]
        mt.save(path, file, file.metadata)
    assert len(os.listdir("/proc/self/fd")) == descriptors
    assert list(mt.load(path)) == ["b", "a"]
    with pytest.raises(mt.ArgumentError, match="closed"):
        file["a"]
    with pytest.raises(KeyError, match="has no tensor 'c'") as caught:
        mt.open_file(path)["c"]
    assert isinstance(caught.value, mt.Error)


@pytest.mark.linux
def test_a_failed_load_leaves_the_file_closed(path):
    safetensors.numpy.save_file({"odd": np.ones(1, "complex64")}, path)
    gc.collect()
    descriptors = len(os.listdir("/proc/self/fd"))
    with pytest.raises(TypeError):
        mt.load(path)
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_loaded_tensors_spare_the_collector_and_are_released(path):
    mt.save(path, {str(i): mt.ones(3) for i in range(50)})
    gc.collect()
    before = mt.memory_stats("cpu")["in_use"]
    tensors = mt.load(path, "cpu")
    assert not any(map(gc.is_tracked, tensors.values()))
    assert mt.memory_stats("cpu")["in_use"] > before
    tensors["cycle"] = tensors
    del tensors
    gc.collect()
    assert mt.memory_stats("cpu")["in_use"] == before


def test_paths_and_extensions(tmp_path):
    t = mt.ones(2)
    for name in "A.NPY", "é ü.Npy", "模型.npy" if os.name == "nt" else os.fsdecode(b"\xff.npy"):
        for form in tmp_path / name, str(tmp_path / name), os.fsencode(tmp_path / name):
            mt.save(form, t)
            assert mt.load(form).tolist() == np.load(form).tolist() == [1, 1]
    mt.save(tmp_path / "B.SafeTensors", {})
    assert mt.load((tmp_path / "B.SafeTensors").rename(tmp_path / "blob")) == {}


@pytest.mark.parametrize(
    ("name", "data", "metadata", "kind", "words"),
    [
        ("a.pt", {}, None, ValueError, "must end in .safetensors, .npy or .npz"),
        ("a\0.npy", np.ones(1), None, ValueError, "NUL"),
        ("a.npy", {}, None, TypeError, "holds one tensor"),
        ("a.npy", np.ones(1), {"a": "b"}, ValueError, "no metadata"),
        ("a.safetensors", np.ones(1), None, TypeError, "a dict"),
        ("a.safetensors", {1: np.ones(1)}, None, TypeError, "name must be a string"),
        ("a.safetensors", {"\ud800": np.ones(1)}, None, ValueError, "surrogate"),
        ("a.safetensors", {"__metadata__": np.ones(1)}, None, ValueError, "reserves"),
        ("a.safetensors", {"a": {}}, None, TypeError, "the value of 'a'"),
        ("a.safetensors", {"a": np.ones(1, "complex64")}, None, TypeError, "'a'.*'Zf'"),
        ("a.safetensors", {}, {"step": 7}, TypeError, "must be a string, not int"),
    ],
)
def test_what_cannot_be_saved(tmp_path, name, data, metadata, kind, words):
    with pytest.raises(kind, match=words) as caught:
        mt.save(tmp_path / name, data, metadata)
    assert isinstance(caught.value, mt.Error) and not os.listdir(tmp_path)


def test_npy_has_no_bfloat16(npy):
    with pytest.raises(mt.DTypeError, match=r"\.npy has no bfloat16.*safetensors.*astype"):
        mt.save(npy, mt.ones(1, dtype=mt.bfloat16))


def test_we_write_no_header_that_we_would_refuse(path):
    with pytest.raises(mt.ArgumentError, match="the limit is 100000000"):
        mt.save(path, {}, {"long": "x" * 10**8})


def test_the_systems_errors_are_the_usual_ones(tmp_path, npy):
    mt.save(npy, mt.ones(1))
    npy.chmod(0o444)
    on_linux = [
        (lambda: mt.load(npy / "inside"), NotADirectoryError, errno.ENOTDIR),
        (lambda: mt.load("n" * 300), OSError, errno.ENAMETOOLONG),
    ]
    for call, kind, number in (
        (lambda: mt.load(tmp_path / "absent"), FileNotFoundError, errno.ENOENT),
        (lambda: mt.load(tmp_path), IsADirectoryError, errno.EISDIR),
        *(on_linux if os.name == "posix" else []),
        (lambda: mt.save(npy, mt.ones(1)), PermissionError, errno.EACCES),
    ):
        with pytest.raises(kind) as caught:
            call()
        error = pickle.loads(pickle.dumps(caught.value))
        assert isinstance(error, mt.FileError) and not isinstance(error, ValueError)
        assert (type(error), error.errno) == (caught.type, number)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda file: np.save(file, np.array([{}])), "pickled object array"),
        (lambda file: np.save(file, np.zeros(1, "f4,O")), "pickled object array"),
        (lambda file: pickle.dump({"a": [1.0]}, file), "a pickle"),
        (lambda file: file.write(safetensors.numpy.save({"a": np.ones(2)})[:-1]), "truncated"),
    ],
)
def test_bad_files_say_which(path, write, words):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(mt.FileFormatError, match=words) as caught:
        mt.load(path)
    assert isinstance(caught.value, OSError) and isinstance(caught.value, ValueError)


@pytest.mark.linux
def test_loading_takes_only_the_tensors_memory(python, path):
    mt.save(path, {name: mt.broadcast_to(mt.ones(()), (8, 1 << 20)) for name in "ab"})
    program = """
        import re, sys
        import minitensor as mt

        def peak():
            with open("/proc/self/status") as status:
                return int(re.search(r"VmHWM:\\s*(\\d+)", status.read())[1]) / 1024

        mt.set_num_threads(2)
        before = peak()
        t = mt.open_file(sys.argv[1])["b"]
        print(peak() - before)
    """
    assert 30 < float(python(program, path)) < 34


def is_mapped(path):
    with open("/proc/self/maps") as maps:
        return str(path) in maps.read()


@pytest.mark.linux
def test_mapped_tensors_are_views_that_outlive_the_file(device, path):
    arrays = {f"{dtype} {shape}": values(shape, dtype) for dtype in DTYPES for shape in SHAPES}
    safetensors.numpy.save_file(arrays, path)
    loaded = mt.load(path, mmap=True)
    assert is_mapped(path) == (device == "cpu")
    mt.save(path, {"other": loaded["int32 (5,)"]})
    for name, array in arrays.items():
        assert (loaded[name].device, loaded[name].is_read_only) == (device, device == "cpu")
        assert_same(loaded[name], array)
    del loaded
    assert not is_mapped(path)


def test_what_cannot_be_viewed_is_copied(path, npy):
    for dtype, is_view in ("<f4", True), (">f4", False):
        array = values((2, 3), "float32").astype(dtype, order="F")
        np.save(npy, array)
        with mt.open_file(npy, mmap=True) as file:
            assert file[""].is_read_only == is_view
            assert_same(file[""], array)
    header = json.dumps({"t": {"dtype": "I32", "shape": [1], "data_offsets": [0, 4]}}).ljust(65)
    path.write_bytes(struct.pack("<Q65si", 65, header.encode(), -7))
    misaligned = mt.load(path, mmap=True)["t"]
    assert (misaligned.tolist(), misaligned.is_read_only) == ([-7], False)


@pytest.mark.linux
def test_a_mapping_may_pass_the_limit_on_data(python, npy):
    np.lib.format.open_memmap(npy, "w+", "uint8", (1 << 31,))  # sparse
    program = """
        import resource, sys
        import minitensor as mt
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        print(mt.load(sys.argv[1], mmap=True)[-1].item())
    """
    assert python(program, npy) == "0"

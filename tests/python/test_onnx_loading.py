"""Reading ONNX files: every way to store a model, what is refused, and saving."""

import os

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import (
    assert_same,
    branch,
    function,
    ints,
    load,
    model,
    node,
    normals,
    ours,
    small,
    theirs,
)
from places import DATA

import minitensor as mt

SMALL = DATA / "small.onnx"
X = {"x": normals(3, 70)}
DTYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64".split()


def layer():
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Add", ["h", "b"], ["y"])]
    return model(nodes, X, weights={"w": normals(70, 80), "b": normals(80)})


def with_external_data(folder, location="weights.bin"):
    path = folder / "model.onnx"
    onnx.save(layer(), path, save_as_external_data=True, location=location, size_threshold=0)
    return path


def relocate(path, **entries):
    proto = onnx.load(path, load_external_data=False)
    for entry in proto.graph.initializer[0].external_data:
        entry.value = str(entries.get(entry.key, entry.value))
    path.write_bytes(proto.SerializeToString())


def test_a_model_describes_itself():
    assert onnx.load(SMALL) == small()
    loaded = mt.onnx.load(SMALL)
    assert (loaded.opset, loaded.device, loaded.metadata) == (21, "cpu", {"classes": "65"})
    picture = loaded.inputs["picture"]
    assert (picture.dtype, picture.shape) == (mt.float32, ("batch", 1, 4, 4))
    assert [(name, v.dtype, v.shape) for name, v in loaded.outputs.items()] == [
        ("scores", None, None),
        ("places", None, None),
    ]
    assert loaded.operators["Add"] == 1 and "local.Double" not in loaded.operators


@pytest.mark.parametrize("is_raw", [False, True])
@pytest.mark.parametrize("dtype", [*DTYPES, ml_dtypes.bfloat16])
def test_every_dtype_is_read_as_bytes_or_as_numbers(device, dtype, is_raw):
    values = np.array([[0, 1, -1], [100, -128, 7]]).astype(dtype)
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    stored = helper.make_tensor("w", kind, (2, 3), values.tobytes() if is_raw else values, is_raw)
    result = load(model([node("Identity", ["w"], ["y"])], weights={"w": stored})).run({})["y"]
    assert (result.dtype.name, result.tolist()) == (values.dtype.name, values.tolist())


def test_weights_larger_than_the_window_at_any_alignment(tmp_path, device):
    w = normals(3, 50_001)
    for padding in range(4):
        proto = model([node("Identity", ["w"], ["y"])], weights={"w": w})
        proto.producer_name = "p" * (1 + padding)
        onnx.save(proto, tmp_path / "m.onnx")
        for loaded in load(proto), mt.onnx.load(tmp_path / "m.onnx"):
            assert_same(ours(loaded, {}), [w], 0)


def test_old_files_list_initializers_as_inputs_and_some_list_nodes_backward():
    proto = layer()
    expected = theirs(proto, X)
    proto.graph.input.append(helper.make_tensor_value_info("w", 1, [70, 80]))
    proto.graph.node.reverse()
    assert [*load(proto).inputs] == ["x"]
    assert_same(ours(load(proto), X), expected)


def test_a_chain_deeper_than_the_stack():
    nodes = [node("Identity", [f"v{i}"], [f"v{i + 1}"]) for i in range(60_000)]
    loaded = load(model(nodes[::-1], {"v0": X["x"]}, ["v60000"]))
    assert_same(ours(loaded, {"v0": X["x"]}), [X["x"]], 0)


def test_external_data(tmp_path, device, monkeypatch):
    (tmp_path / "parts").mkdir()
    path = with_external_data(tmp_path, "parts/all.bin")
    monkeypatch.chdir(tmp_path)
    for name in path, "model.onnx", "parts/../model.onnx":
        assert_same(ours(mt.onnx.load(name), X), theirs(layer(), X))
    with pytest.raises(mt.FileError, match="from memory has no folder"):
        mt.onnx.load(path.read_bytes())


@pytest.mark.linux
def test_external_data_as_a_model_hub_caches_it(tmp_path):
    for name in "blobs", "snapshot":
        (tmp_path / name).mkdir()
    with_external_data(tmp_path / "blobs")
    for name, blob in ("model.onnx", "abc"), ("weights.bin", "def"):
        (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    assert_same(ours(mt.onnx.load(tmp_path / "snapshot/model.onnx"), X), theirs(layer(), X))


def test_external_data_stays_in_the_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (beside := tmp_path / "model-2").mkdir()
    path, outside = with_external_data(folder), beside / "weights.bin"
    outside.write_bytes((folder / "weights.bin").read_bytes())
    if os.name == "nt":  # where Wine has no links
        ways_out = ["..\\model-2\\weights.bin", "C:weights.bin", "\\weights.bin", "weights.bin:x"]
    else:
        (folder / "link.bin").symlink_to(outside)
        (folder / "linked").symlink_to(beside)
        ways_out = ["link.bin", "linked/weights.bin"]
    for location in "../model-2/weights.bin", outside, "../no", *ways_out:
        relocate(path, location=location)
        with pytest.raises(mt.FileError, match=r'tensor "w".*outside the model.s folder'):
            mt.onnx.load(path)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "absent.bin"}, '"absent.bin".*No such file'),
        ({"location": "."}, "outside|directory"),
        ({"offset": 10**6}, "cut short"),
        ({"offset": -4}, 'offset is "-4"'),
        ({"offset": 2**63}, "offset is"),
        ({"length": 8}, "8 bytes, but its shape needs 22400"),
    ],
)
def test_bad_external_data(tmp_path, entries, words):
    relocate(path := with_external_data(tmp_path), **entries)
    with pytest.raises(mt.FileError, match=words):
        mt.onnx.load(path)


def test_files_that_are_no_models(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"onnx\.load: .*absent\.onnx"):
        mt.onnx.load(tmp_path / "absent.onnx")
    with pytest.raises(IsADirectoryError):
        mt.onnx.load(tmp_path)
    if os.name == "posix":
        os.mkfifo(tmp_path / "pipe")
    with pytest.raises(mt.FileError, match="no regular file"):
        mt.onnx.load(tmp_path / "pipe" if os.name == "posix" else os.devnull)
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    for contents, words in (b"", "no graph"), (pointer, "git lfs pull"), (b"<html>", "no ONNX"):
        (tmp_path / "file").write_bytes(contents)
        with pytest.raises(mt.FileFormatError, match=words):
            mt.onnx.load(tmp_path / "file")


def test_a_file_that_is_cut_anywhere_is_refused():
    proto = model([node("Add", ["x", "w"], ["y"])], X, weights={"w": normals(70)})
    del proto.opset_import[1:]
    whole = proto.SerializeToString()
    for length in range(len(whole)):
        with pytest.raises((mt.FileFormatError, mt.UnavailableError)):
            mt.onnx.load(whole[:length])


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([node("Relu", ["ghost"], ["y"])], 'nothing gives the value "ghost"'),
        ([node("Relu", ["x"], ["y"])] * 2, 'two values have the name "y"'),
        ([node("Relu", ["a"], ["y"]), node("Relu", ["y"], ["a"])], "depends on itself"),
        ([node("If", ["x"], ["y"])], "two branches"),
    ],
)
def test_graphs_that_make_no_sense(nodes, words):
    with pytest.raises(mt.FileFormatError, match=words):
        load(model(nodes, X))


def test_a_tensor_must_have_what_its_shape_needs():
    for change, words in (
        ([71], "280 bytes, but its shape needs 284"),
        ([-70], "shape is"),
        ([2**40, 2**40], "shape is"),
    ):
        stored = numpy_helper.from_array(normals(70), "w")
        stored.dims[:] = change
        with pytest.raises(mt.FileFormatError, match=f'tensor "w".*{words}'):
            load(model([node("Add", ["x", "w"], ["y"])], X, weights={"w": stored}))


def test_all_that_is_lacking_is_listed_at_once():
    body = branch([node("StringSplit", ["x"], ["inner"])], "inner")
    hidden = function("Hidden", ["a"], ["b"], [node("DFT", ["a"], ["b"])])
    nodes = [
        node("Loop", ["", "", "x"], ["a"], body=body),
        node("Mystery", ["a"], ["b"], domain="acme"),
        node("Mystery", ["b"], ["c"], domain="acme"),
        node("Hidden", ["c"], ["d"], domain="local"),
        node("Cast", ["d"], ["e"], to=TensorProto.FLOAT8E5M2),
        node("RoiAlign", ["e", "e", "e"], ["y"], mode="max"),
    ]
    wanted = "Loop, StringSplit, acme.Mystery, DFT, float8e5m2, RoiAlign with mode=max$"
    with pytest.raises(mt.UnavailableError, match=f"lacks: {wanted}"):
        load(model(nodes, X, functions=[hidden]))
    for opset in 6, 30:
        with pytest.raises(mt.UnavailableError, match=f"opset {opset} .it has 7 to 29"):
            load(model([node("Relu", ["x"], ["y"])], X, opset=opset))


def nested_graphs(depth):
    """As bytes, since protobuf's own library has a lower limit."""

    def field(number, contents):
        size, prefix = len(contents), bytearray([number << 3 | 2])
        while size >= 128:
            prefix.append(size & 127 | 128)
            size >>= 7
        return bytes(prefix) + bytes([size]) + contents

    inner = b""
    for _ in range(depth):
        inner = field(1, field(5, field(6, inner)))
    return field(7, inner)


def doubling_functions(depth):
    def calls(i):
        return [node(f"F{i - 1}", [a], [b], domain="local") for a, b in ("ac", "cb")]

    functions = [function("F0", ["a"], ["b"], [node("Neg", ["a"], ["b"])])]
    functions += [function(f"F{i}", ["a"], ["b"], calls(i)) for i in range(1, depth + 1)]
    return model([node(f"F{depth}", ["x"], ["y"], domain="local")], X, functions=functions)


def doubling_constants(times):
    nodes = [node("Concat", [f"c{i}"] * 2, [f"c{i + 1}"], axis=0) for i in range(times)]
    return model(nodes, None, [f"c{times}"], {"c0": ints(1)})


LIMITS = {
    "graphs nest deeper": lambda: nested_graphs(2000),
    "functions nest deeper": lambda: model(
        [call := node("Again", ["x"], ["y"], domain="local")],
        X,
        functions=[function("Again", ["x"], ["y"], [call])],
    ),
    "limit of 1000000 nodes": lambda: doubling_functions(30),
    r"float32 \[1000000, 1000000\], over the limit of 4": lambda: model(
        [node("ConstantOfShape", ["shape"], ["y"])], weights={"shape": ints(10**6, 10**6)}
    ),
    '"c30" would be': lambda: doubling_constants(50),
}


@pytest.mark.parametrize("words", LIMITS)
def test_limits_refuse_before_any_tensor_is_made(words):
    made = LIMITS[words]()
    mt.reset_peak_memory("cpu")
    with pytest.raises(mt.FileFormatError, match=words):
        mt.onnx.load(made if isinstance(made, bytes) else made.SerializeToString())
    assert mt.memory_stats("cpu")["peak"] < 2**24


def test_large_constants_within_the_limit_are_left_to_the_graph(device):
    (result,) = ours(load(doubling_constants(18)), {})
    assert result.shape == (2**18,) and (result == 1).all()


def test_functions_take_attributes_defaults_and_fewer_inputs(device):
    leaky = node("LeakyRelu", ["a"], ["c"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    leaky.attribute[0].ref_attr_name = "slope"
    nodes = [leaky, node("Clip", ["c", "", "top"], ["b"])]
    inner = function(
        "Inner", ["a", "top"], ["b"], nodes, attribute_protos=[helper.make_attribute("slope", 0.25)]
    )
    calls = [
        node("Inner", ["x"], ["y"], domain="local"),
        node("Inner", ["x", "half"], ["z"], domain="local", slope=3.0),
    ]
    proto = model(calls, X, "yz", {"half": np.float32(0.5)[...]}, functions=[inner])
    x = X["x"]
    expected = [np.where(x > 0, x, x / 4), np.minimum(np.where(x > 0, x, 3 * x), 0.5)]
    assert_same(ours(load(proto), X), expected)


def test_a_saved_model_is_the_same_but_for_its_parameters(tmp_path, device):
    proto = small()
    unused = helper.make_tensor("words", TensorProto.STRING, [2], [b"a", b"b"])
    proto.graph.initializer.append(unused)
    proto.doc_string = "kept"
    loaded = load(proto)
    loaded.save(tmp_path / "same.onnx")
    assert onnx.load(tmp_path / "same.onnx") == proto

    loaded.parameters()["matrix"][...] = mt.asarray(changed := normals(64, 65))
    loaded.save(tmp_path / "same.onnx")
    proto.graph.initializer[1].CopyFrom(numpy_helper.from_array(changed, "matrix"))
    assert onnx.load(tmp_path / "same.onnx") == proto
    with pytest.raises(FileNotFoundError, match=r"onnx\.save"):
        loaded.save(tmp_path / "absent/model.onnx")


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_packed_weights_are_saved_to_the_bit(tmp_path, dtype):
    w = normals(71, 83).astype(dtype)
    w[0, :5] = (
        -0.0,
        np.inf,
        np.nan,
        ml_dtypes.finfo(dtype).smallest_subnormal,
        ml_dtypes.finfo(dtype).max,
    )
    for transposes in 0, 1:
        proto = model(
            [node("Gemm", ["x", "w"], ["y"], transB=transposes)], {"x": w}, weights={"w": w}
        )
        with mt.precision("bfloat16"):
            load(proto).save(tmp_path / "m.onnx")
        assert onnx.load(tmp_path / "m.onnx") == proto


def test_saving_over_a_model_with_external_data(tmp_path):
    mt.onnx.load(path := with_external_data(tmp_path)).save(path)
    (tmp_path / "weights.bin").unlink()
    assert_same(theirs(path, X), theirs(layer(), X), 0)

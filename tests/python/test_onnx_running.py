"""Running ONNX models: inputs, stages, the cache of graphs, threads and fine-tuning."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_models import (
    assert_same,
    branch,
    floats,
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

import minitensor as mt


def pictures(batch):
    return {"picture": normals(batch, 1, 4, 4)}


def perceptron():
    weights = {
        "w1": normals(70, 80) / 8,
        "b1": normals(80),
        "w2": normals(60, 80) / 9,
        "b2": normals(60),
    }
    nodes = [
        node("MatMul", ["x", "w1"], ["a"]),
        node("Add", ["a", "b1"], ["b"]),
        node("Tanh", ["b"], ["c"]),
        node("Gemm", ["c", "w2", "b2"], ["y"], transB=1),
    ]
    return model(nodes, {"x": normals(1, 70)}, weights=weights), weights


def in_use(device="cpu"):
    gc.collect()
    return mt.memory_stats(device)["in_use"]


def test_shapes_choose_branches_and_recordings(device, cudnn):
    loaded = load(small())
    for batch in 1, 3, 1, 2, 3, 1:
        assert_same(ours(loaded, pictures(batch)), theirs(small(), pictures(batch)))


def test_inputs_may_be_tensors_arrays_or_lists_with_any_strides(device):
    proto, _ = perceptron()
    loaded, x = load(proto), normals(4, 70)
    expected = theirs(proto, {"x": x})
    for given in (
        x,
        x.tolist(),
        mt.asarray(x, device=device),
        np.asfortranarray(x),
        x[::-1].copy()[::-1],
    ):
        assert_same(ours(loaded, {"x": given}), expected)
    assert loaded.run({"x": x[:0]})["y"].shape == (0, 60)


@pytest.mark.parametrize(
    ("inputs", "error", "words"),
    [
        ({}, mt.ArgumentError, 'onnx.run: the input "picture" is missing'),
        ({"image": normals(1)}, mt.ArgumentError, 'no input "image"; it has "picture"'),
        ({"picture": np.ones((1, 1, 4, 4))}, mt.DTypeError, "float64, but must be float32.*astype"),
        ({"picture": normals(1, 1, 4, 5)}, mt.ShapeError, r"must have \[batch, 1, 4, 4\]"),
        ({"picture": normals(4, 4)}, mt.ShapeError, r"has the shape \[4, 4\]"),
        ([normals(1, 1, 4, 4)], mt.DTypeError, "a dict with the keys"),
        ({0: normals(1)}, mt.ArgumentError, "no input 0"),
    ],
)
def test_bad_inputs(inputs, error, words):
    with pytest.raises(error, match=words):
        load(small()).run(inputs)


def test_a_tensor_is_not_moved_in_silence(gpu):
    with pytest.raises(mt.ArgumentError, match="is on cpu, but the model is on gpu:0"):
        load(perceptron()[0], device=gpu).run({"x": mt.ones((1, 70))})


def test_a_failure_names_its_node_and_spoils_nothing(device):
    feeds = {"x": normals(6), "i": ints(1, -1)}
    nodes = [
        node("Reshape", ["x", "pairs"], ["rows"], "fold"),
        node("Gather", ["rows", "i"], ["y"]),
    ]
    loaded = load(proto := model(nodes, feeds, weights={"pairs": ints(-1, 2)}))
    with pytest.raises(mt.ShapeError, match='the Reshape node "fold"'):
        loaded.run(feeds | {"x": normals(5)})
    for _ in range(3):
        assert_same(ours(loaded, feeds), theirs(proto, feeds))
        with pytest.raises(mt.Error, match="3"):
            ours(loaded, feeds | {"i": ints(0, 3)})


def test_outputs_are_new_dense_and_apart(device):
    nodes = [
        node("Identity", ["x"], ["same"]),
        node("Identity", ["w"], ["weight"]),
        node("Shape", ["x"], ["shape"]),
        node("Neg", ["x"], ["y"]),
        node("Identity", ["y"], ["twin"]),
        node("Transpose", ["y"], ["transposed"]),
        node("Neg", ["w"], ["folded"]),
    ]
    names = ["same", "weight", "shape", "y", "twin", "transposed", "folded"]
    proto = model(nodes, feeds := {"x": normals(2, 3)}, names, {"w": normals(3)})
    loaded, x, expected = load(proto), mt.asarray(feeds["x"], copy=True), theirs(proto, feeds)
    for _ in range(3):
        results = loaded.run({"x": x})
        assert [*results] == names
        for result, wanted in zip(results.values(), expected, strict=True):
            assert result.is_contiguous and result.tolist() == wanted.tolist()
            result[...] = 0


def test_shapes_that_depend_on_values(device):
    """The same shapes go in each time, so only the eager nodes tell the recordings apart."""
    nodes = [
        node("Relu", ["x"], ["kept"]),
        node("NonZero", ["kept"], ["places"]),
        node("Size", ["places"], ["count"]),
        node("Cast", ["count"], ["scale"], to=1),
        node("Gather", ["x", "places"], ["found"]),
        node("Mul", ["found", "scale"], ["y"]),
        node("Reshape", ["x", "shape"], ["folded"]),
        node("Shape", ["folded"], ["z"]),
    ]
    loaded = load(proto := model(nodes, {"x": normals(6), "shape": ints(2, 3)}, "yz"))
    for seed in range(30):
        feeds = {"x": normals(6, seed=seed) - 9 * (seed == 7), "shape": ints(1 + seed % 3, -1)}
        assert_same(ours(loaded, feeds), theirs(proto, feeds))


def test_branches_on_values_nest_and_do_not_run_the_other(device):
    """The outer else-branch fails unless x has an even size."""
    inner = node(
        "If",
        ["second"],
        ["chosen"],
        then_branch=branch(
            [node("Add", ["doubled", "own"], ["a"])], "a", weights={"own": normals(1)}
        ),
        else_branch=branch([node("Constant", [], ["b"], value_floats=[7.0, 8.0])], "b"),
    )
    pairs = branch(
        [node("Reshape", ["x", "pairs"], ["c"]), node("Reshape", ["c", "all"], ["d"])], "d"
    )
    nodes = [
        node("Add", ["x", "x"], ["doubled"]),
        node("If", ["first"], ["either"], then_branch=branch([inner], "chosen"), else_branch=pairs),
        node("Shape", ["either"], ["z"]),
        node("Neg", ["either"], ["y"]),
    ]
    yes, no = np.array(True), np.array(False)
    proto = model(
        nodes,
        {"x": normals(4), "first": yes, "second": yes},
        "yz",
        {"pairs": ints(-1, 2), "all": ints(-1)},
    )
    loaded = load(proto)
    for size, first, second in [(4, yes, yes), (4, yes, no), (4, no, no), (3, yes, yes)] * 2:
        feeds = {"x": normals(size), "first": first, "second": second}
        assert_same(ours(loaded, feeds), theirs(proto, feeds))


def test_random_numbers_advance_and_repeat_after_loading(device):
    nodes = [node("RandomNormalLike", ["x"], [name], mean=3.0, scale=2.0) for name in "yz"]
    proto = model(nodes, feeds := {"x": normals(4000)}, "yz")
    loaded = load(proto)
    first, second = ours(loaded, feeds), ours(loaded, feeds)
    assert_same(ours(load(proto), feeds), first, 0)
    for draw in *first, *second:
        assert abs(draw.mean() - 3) < 0.15 and abs(draw.std() - 2) < 0.1
    assert np.abs(np.corrcoef([*first, *second]) - np.eye(4)).max() < 0.08


def test_memory_is_bounded_and_weights_are_there_once():
    nodes = [
        node("Conv", ["x", "f"], ["a"]),
        node("Transpose", ["a"], ["b"], perm=[0, 2, 1]),
        node("MatMul", ["b", "w"], ["y"]),
    ]
    weights = {"f": normals(256, 256, 5), "w": normals(256, 2048)}
    mt.trim_memory("cpu")
    before, loaded = in_use(), load(model(nodes, {"x": normals(1, 256, 9)}, weights=weights))
    assert in_use() - before < 1.1 * sum(w.nbytes for w in weights.values())
    for length in range(300, 200, -1):
        loaded.run({"x": normals(1, 256, length)})
    mt.trim_memory("cpu")
    assert in_use() - before < 1.1 * weights["w"].nbytes + 4 * weights["f"].nbytes


def test_recordings_share_weights_that_statistics_are_folded_into(device, cudnn):
    weights = {name: np.abs(normals(64)) for name in "sbmv"} | {"f": normals(64, 64, 9)}
    nodes = [node("Conv", ["x", "f"], ["a"]), node("BatchNormalization", ["a", *"sbmv"], ["y"])]
    loaded, sizes = load(model(nodes, {"x": normals(1, 64, 9)}, weights=weights)), []
    for length in 12, 11, 10:
        loaded.run({"x": normals(1, 64, length)})
        sizes.append(in_use(device))
    assert sizes[-1] - sizes[0] < weights["f"].nbytes


def test_threads_share_a_model_while_its_weights_are_unpacked(device):
    proto, _ = perceptron()
    loaded, xs = load(proto), [normals(rows, 70) for rows in range(1, 25)]
    expected = [theirs(proto, {"x": x}) for x in xs]

    def work(turn):
        if turn % 40 == 39:
            loaded.parameters()
        assert_same(ours(loaded, {"x": xs[turn * 7 % 24]}), expected[turn * 7 % 24])

    with ThreadPoolExecutor(4) as pool:
        assert len([*pool.map(work, range(120))]) == 120


@pytest.mark.parametrize(("kind", "tolerance"), [("int8", 0.02), ("int4", 0.2)])
def test_quantize(device, kind, tolerance):
    proto, feeds = perceptron()[0], {"x": normals(5, 70)}
    results, expected = ours(load(proto, quantize=kind), feeds), theirs(proto, feeds)
    assert_same(results, expected, tolerance)
    assert np.abs(results[0] - expected[0]).max() > 1e-3


def test_times_by_operator(device):
    seconds = load(perceptron()[0]).time({"x": normals(5, 70)})
    assert {("MatMul", "matmul"), ("Gemm", "matmul")} <= set(seconds)
    assert all(0 < each < 10 for each in seconds.values())


# ---- Parameters


def test_parameters_are_the_weights_and_not_the_settings(device):
    weights = {
        name: np.abs(normals(3, seed=i))
        for i, name in enumerate("scale bias mean variance unused".split())
    }
    weights |= {
        "halves": np.float32([0.5] * 3),
        "four": np.float32([4]),
        "zero": np.float32(0)[...],
    }
    nodes = [
        node("BatchNormalization", ["x", "scale", "bias", "mean", "variance"], ["a"]),
        node("Mul", ["halves", "four"], ["scales"]),
        node("Resize", ["a", "", "scales"], ["b"]),
        node("Max", ["b", "zero"], ["y"]),
    ]
    loaded = load(proto := model(nodes, feeds := {"x": normals(1, 3, 2)}, weights=weights))
    assert {n: p.tolist() for n, p in loaded.parameters().items()} == {
        n: weights[n].tolist() for n in ("scale", "bias")
    }
    assert_same(ours(loaded, feeds), theirs(proto, feeds))


def test_runs_follow_writes_to_parameters(device):
    proto, weights = perceptron()
    loaded, x = load(proto), normals(9, 70)
    loaded.run({"x": x})
    for name, parameter in loaded.parameters().items():
        assert parameter.tolist() == weights[name].tolist()
        parameter *= 0.5
        weights[name] = weights[name] / 2
        hidden = np.tanh(x @ weights["w1"] + weights["b1"])
        assert_same(ours(loaded, {"x": x}), [hidden @ weights["w2"].T + weights["b2"]])


def test_products_of_weights_are_computed_once_for_each_write(device):
    weights = {"a": normals(70, 80), "b": normals(80, 90), "c": normals(80, 90, seed=1)}
    nodes = [
        node("MatMul", ["a", "b"], ["first"]),
        node("MatMul", ["a", "c"], ["second"]),
        node("Add", ["first", "second"], ["w"]),
        node("MatMul", ["x", "w"], ["y"]),
    ]
    loaded = load(proto := model(nodes, feeds := {"x": normals(9, 70)}, weights=weights))
    (expected,) = theirs(proto, feeds)
    assert_same(ours(loaded, feeds), [expected])
    assert len(loaded.time(feeds)) == 1
    for factor in 2, 4:
        loaded.parameters()["a"] *= 2
        assert_same(ours(loaded, feeds), [factor * expected])


def test_a_convolution_that_is_then_transposed(device, cudnn):
    nodes = [
        node("Conv", ["x", "w"], ["a"], strides=[2, 1]),
        node("Relu", ["a"], ["z"]),
        node("Transpose", ["z"], ["y"], perm=[0, 2, 3, 1]),
    ]
    proto = model(nodes, feeds := {"x": normals(2, 3, 7, 6)}, "yz", {"w": normals(9, 3, 3, 3)})
    loaded = load(proto)
    for is_trained in False, True:
        loaded.parameters()["w"].requires_grad = is_trained
        assert_same(ours(loaded, feeds), theirs(proto, feeds))


def test_gradients_are_those_of_the_same_calls(device):
    proto, weights = perceptron()
    loaded = load(proto)
    own = {name: mt.asarray(w, copy=True) for name, w in (weights | {"x": normals(9, 70)}).items()}
    x = mt.asarray(normals(9, 70), copy=True)
    x.requires_grad = True
    loaded.run({"x": x})["y"].sum().backward()  # while the weights are still packed
    for t in *own.values(), *loaded.parameters().values():
        t.requires_grad = True
    (mt.tanh(own["x"] @ own["w1"] + own["b1"]) @ own["w2"].T + own["b2"]).sum().backward()
    loaded.run({"x": x.detach()})["y"].sum().backward()
    for name, t in (loaded.parameters() | {"x": x}).items():
        assert_same([t.grad.to("cpu").numpy()], [own[name].grad.to("cpu").numpy()])


@pytest.mark.parametrize("compiles", [False, True])
def test_a_fine_tuned_model_saves_for_onnx_runtime(tmp_path, device, compiles):
    loaded, x = load(perceptron()[0]), mt.asarray(normals(32, 70))
    labels, parameters = x[:, :60].argmax(1), loaded.parameters().values()
    for parameter in parameters:
        parameter.requires_grad = True
    optimizer = mt.optim.AdamW(parameters, lr=0.02)

    def step(x):
        (loss := mt.cross_entropy(loaded.run({"x": x})["y"], labels)).backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    def evaluate():
        with mt.no_grad():
            return ours(loaded, {"x": x})

    before, step = evaluate(), mt.compile(step) if compiles else step
    losses = [float(step(x)) for _ in range(12)]
    assert losses[-1] < losses[0] / 10 and np.abs(evaluate()[0] - before[0]).max() > 1
    loaded.save(tmp_path / "tuned.onnx")
    assert_same(evaluate(), theirs(tmp_path / "tuned.onnx", {"x": normals(32, 70)}))


def test_a_compiled_caller_does_not_keep_a_stale_value():
    loaded = load(model([node("Reshape", ["x", "s"], ["y"])], {"x": normals(6), "s": ints(2, 3)}))
    shape = mt.asarray([2, 3])
    with pytest.raises(mt.ArgumentError, match="graph"):
        mt.compile(lambda x: loaded.run({"x": x, "s": shape})["y"])(mt.ones(6))


def test_no_gradient_is_lost_in_quantising():
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"]),
        node("DequantizeLinear", ["q", "s", "z"], ["y"]),
    ]
    x = mt.ones(4, requires_grad=True)
    with pytest.raises(mt.GradientError, match="quantising"):
        load(model(nodes, {"x": normals(4)})).run({"x": x})


def test_no_gradient_is_lost_in_a_range():
    start = np.float32(0)[...]
    proto = model(
        [node("Range", ["x", "end", "step"], ["y"])],
        {"x": start},
        weights={"end": start + 3, "step": start + 1},
    )
    with pytest.raises(mt.GradientError, match="Range"):
        load(proto).run({"x": mt.zeros((), requires_grad=True)})


@pytest.mark.parametrize("tracked", ["region", "scales"])
def test_no_gradient_is_lost_in_a_resize(tracked):
    feeds = {"x": floats(0, 2, 4), "region": floats(0.25, 0.75), "scales": floats(1)}
    options = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    loaded = load(model([node("Resize", [*feeds], ["y"], **options)], feeds))
    feeds[tracked] = mt.asarray(feeds[tracked], requires_grad=True)
    with pytest.raises(mt.GradientError, match=r"Resize.*scales or its region"):
        loaded.run(feeds)
    with mt.no_grad():
        assert loaded.run(feeds)["y"].tolist() == [1, 2, 3]


def test_calls_of_a_function_share_its_weights():
    layer = branch([node("MatMul", ["a", "w"], ["c"])], "c", weights={"w": normals(70, 70)})
    choice = node(
        "If", ["on"], ["b"], then_branch=layer, else_branch=branch([node("Neg", ["a"], ["d"])], "d")
    )
    calls = [node("F", [a, "on"], [b], domain="local") for a, b in ("xh", "hy")]
    feeds = {"x": normals(2, 70), "on": np.array(True)}
    before = in_use()
    loaded = load(model(calls, feeds, functions=[function("F", ["a", "on"], ["b"], [choice])]))
    x = mt.asarray(feeds["x"], copy=True)
    for x.requires_grad in False, True:  # the second unpacks them
        assert_same(
            ours(loaded, feeds | {"x": x}), [feeds["x"] @ normals(70, 70) @ normals(70, 70)]
        )
    del loaded, x
    assert in_use() == before

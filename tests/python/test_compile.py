"""A replay must give what the function would: each way in which it might go stale."""

import dataclasses
import gc
import json
import os
import threading

import numpy as np
import pytest
from compiling import Counted, assert_close, assert_same, nodes, normal

import minitensor as mt


def test_results_outlive_the_next_replay(device):
    f = Counted(lambda x: (x * 2 + 1, (x * 2).T[1:], x, x[0]))
    results = [f(mt.full((3, 2), float(i))) for i in range(4)]
    assert f.recordings == 1
    assert [[t.max().item() for t in each] for each in results] == [
        [2 * i + 1, 2 * i, i, i] for i in range(4)
    ]


def test_a_result_that_is_constant_is_new_each_time(device):
    f = mt.compile(lambda: (mt.zeros(3), mt.asarray([1, 2]), mt.empty((0, 2))))
    for _ in range(2):
        zeros, numbers, nothing = f()
        assert (zeros.tolist(), numbers.tolist(), nothing.shape) == ([0, 0, 0], [1, 2], (0, 2))
        zeros += 1
        numbers += 1


def test_structures_go_in_and_come_out(device):
    @dataclasses.dataclass(frozen=True)
    class Output:
        total: mt.Tensor
        name: str

    f = Counted(lambda pair, *, by: {"out": Output(pair[0] + pair[1]["b"] * by, "x"), "n": [by]})
    for a in 1.0, 2.0:
        got = f([mt.asarray(a), {"b": mt.asarray(2.0)}], by=3)
        assert (got["out"].total.item(), got["out"].name, got["n"]) == (a + 6, "x", [3])
    assert f.recordings == 1


def test_an_array_is_an_input():
    f = Counted(lambda x: x * 2)
    assert [f(np.full(2, i, "float32")).tolist() for i in (1, 2)] == [[2, 2], [4, 4]]
    assert f.recordings == 1


def folded_layer():
    w, statistics = normal(8, 8, 3, 3), [normal(8), mt.ones(8), normal(8, seed=1)]
    return w, statistics, lambda x: mt.batch_norm(mt.conv2d(x, w), *statistics)


def test_a_weight_that_is_written_is_folded_again(device, cudnn):
    w, statistics, function = folded_layer()
    f, x = Counted(function), normal(1, 8, 6, 6)
    writer = mt.compile(lambda: mt.multiply(w, 2, out=w))
    for change in (
        lambda: None,
        writer,
        writer,
        lambda: w[3].__imul__(-1),
        lambda: statistics[0].__iadd__(1),
    ):
        change()
        assert_close(f(x), function(x))
    assert f.recordings == 1 and nodes(f.compiled) == ["conv"]


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("lend", [mt.Tensor.numpy, np.from_dlpack])
def test_a_weight_that_others_can_write_is_read_each_time(when, lend):
    w, _, function = folded_layer()
    f, x = mt.compile(function), normal(1, 8, 6, 6)
    if when == "after":
        f(x)
    shared = lend(w)
    for _ in range(2):
        f(x)
        shared *= 2
        assert_close(f(x), function(x))


def test_numpys_own_weights_are_read_each_time():
    w, x = np.ones((64, 64), "float32"), mt.ones((9, 64))
    f = mt.compile(lambda x: mt.linear(x, w) * 2)
    f(x)
    w[:] = 2
    assert f(x).min().item() == 256


def test_a_captured_input_may_be_refilled(device):
    x, w = mt.zeros((9, 16)), normal(16, 16)
    f = mt.compile(lambda: mt.tanh(x * 2) @ w)
    for i in range(3):
        x[...] = i
        assert_close(f(), mt.tanh(x * 2) @ w)


def test_prepared_weights_outlive_their_handle(device):
    held = [mt.prepare_linear(w := normal(32, 16))]
    f = mt.compile(lambda x: mt.linear(x, held[0]))
    assert_close(f(normal(9, 16)), mt.linear(normal(9, 16), w))
    held[0] = mt.prepare_linear(-w)
    assert_close(f(normal(9, 16)), -mt.linear(normal(9, 16), w))


def shifting(a, b):
    first = a * 2
    a += b
    a *= 3
    return first + b


@pytest.mark.parametrize("order", [1, -1])
def test_arguments_may_alias_each_other(device, order):
    cuts = [(0, 8), (0, 0), (0, 1), (2, 0), (0, 8), (8, 0), (0, 0)][::order]
    f, got, wanted = mt.compile(shifting), normal(16), normal(16)
    for i, j in cuts:
        assert_same(
            f(got[i : i + 8], got[j : j + 8]), shifting(wanted[i : i + 8], wanted[j : j + 8])
        )
        assert_same(got, wanted)


@pytest.mark.parametrize("order", [1, -1])
def test_an_argument_may_be_a_captured_tensor(device, order):
    def trial(wrap):
        w, other = normal(8), normal(8, seed=1)
        write, read = wrap(lambda x: shifting(x, w)), wrap(lambda x: x - 2 * w)
        return [t for x in (w, other, w[::-1])[::order] for t in (write(x), read(x))] + [w, other]

    assert_same(trial(mt.compile), trial(lambda f: f))


def test_two_captured_tensors_may_share_memory():
    def trial(wrap):
        memory = np.arange(9, dtype="float32")
        a, b = mt.asarray(memory[1:]), mt.asarray(memory[:-1])
        f = wrap(lambda: shifting(a, b))
        return [f(), f(), a]

    assert_same(trial(mt.compile), trial(lambda f: f))


def test_a_write_is_seen_by_the_tape(device):
    x, w = normal(3), mt.ones(3, requires_grad=True)
    f = mt.compile(lambda x: x.__iadd__(1))
    f(x)
    loss = (x * w).sum()
    f(x)
    with pytest.raises(mt.GradientError, match="overwritten"):
        loss.backward()


def draws(x, generator):
    q = x.reshape(1, 1, 8, 8)
    return [
        mt.dropout(x, 0.5),
        mt.dropout(x, 0.5, generator=generator),
        mt.scaled_dot_product_attention(q, q, q, dropout_p=0.3),
        mt.random.normal(5),
        generator.uniform(3),
        generator.randint(0, 1000, 4),
        generator.multinomial(x * x, 2),
        mt.random.normal(5, seed=0, offset=3),
        mt.random.Generator(0).bits(2),
    ]


@pytest.mark.parametrize("function", [draws, lambda x, generator: [generator.permutation(9)]])
def test_generators_advance_as_they_would(device, function):
    def trial(wrap):
        mt.manual_seed(0)
        f, generator, results = wrap(function), mt.random.Generator(0), []
        for turn in range(4):
            results += f(normal(8, 8), generator)
            results.append(generator.normal(1))
            if turn == 1:
                mt.manual_seed(5)
        return results, generator.state, mt.random.default_generator.state

    got, wanted = trial(mt.compile), trial(lambda f: f)
    assert_same(got[0], wanted[0])
    assert got[1:] == wanted[1:]


@pytest.mark.parametrize(
    "read, name",
    [
        (lambda x: x if x.sum() > 0 else -x, "item"),
        (lambda x: x.tolist(), "tolist"),
        (lambda x: x.numpy(), "numpy"),
        (lambda x: np.from_dlpack(x.to("cpu")), "dlpack"),
        (repr, "repr"),
        (lambda x: x[x > 0], "index.*shape depends on values"),
        (mt.nonzero, "nonzero.*shape depends on values"),
        (mt.prepare_linear, "prepare"),
        (lambda x: mt.manual_seed(1), "generator's state"),
        (lambda x: mt.distributed.Group().all_reduce([x]), "group"),
    ],
)
def test_reading_a_value_is_refused_and_nothing_happens(device, read, name):
    total, captured = mt.zeros(2), normal(2, 2)
    for function in lambda x: [total.__iadd__(1), read(x)], lambda x: read(captured):
        with pytest.raises(mt.Error, match=name):
            mt.compile(function)(normal(2, 2))
    assert total.tolist() == [0, 0]


def test_files_are_refused(tmp_path):
    mt.save(path := tmp_path / "x.npy", mt.ones(2))
    for function in lambda x: mt.save(path, x), lambda x: mt.load(path):
        with pytest.raises(mt.ArgumentError, match=r"cannot (write|read) a file"):
            mt.compile(function)(mt.zeros(2))
    assert mt.load(path).tolist() == [1, 1]


def test_a_refusal_that_is_caught_still_fails():
    def function(x):
        try:
            return x * float(x)
        except ValueError:
            return x

    with pytest.raises(mt.ArgumentError, match="went on"):
        mt.compile(function)(mt.ones(1))


def test_a_bad_index_is_refused_at_each_replay(device):
    table, cache = normal(5, 2), mt.zeros(4)
    pick = mt.compile(lambda i: mt.take(table, i, axis=0))
    put = mt.compile(lambda i: cache.__setitem__(i, 1.0))
    for f in pick, put:
        f(mt.asarray([1, -1]))
        with pytest.raises((mt.ShapeError, mt.IndexingError), match="index 1000000000000"):
            f(mt.asarray([0, 10**12]))
            mt.synchronize()
    assert_same(pick(mt.asarray([4, 0])), table[::-4])


def test_an_argument_that_comes_twice_is_one_object():
    f, x = mt.compile(lambda a, b: a * 2 if a is b else a - b), mt.ones(1)
    assert [f(x, b).item() for b in (x, x + 0, x)] == [2, 0, 2]


def test_a_captured_view_keeps_its_own_leaf(device):
    first, second = (mt.ones(2, requires_grad=True) for _ in range(2))
    view = first[:]

    @mt.compile
    def step(w):
        w.grad = None
        (w * 2 + view * 10).sum().backward()

    step(first)
    first.grad = None
    step(second)
    assert (first.grad.tolist(), second.grad.tolist()) == ([10, 10], [2, 2])


def test_steps_may_freeze_and_thaw_leaves(device):
    a, b = (mt.ones(2, requires_grad=True) for _ in range(2))

    def step(own, other):
        own.requires_grad, other.requires_grad = True, False
        own.grad = other.grad = None
        (own * other).sum().backward()

    steps = Counted(lambda: step(a, b)), Counted(lambda: step(b, a))
    for turn in range(6):
        steps[turn % 2]()
        assert [t.requires_grad for t in (a, b)] == [turn % 2 == 0, turn % 2 == 1]
        assert [t.grad is None for t in (b, a)] == [turn % 2 == 0, turn % 2 == 1]
    assert [each.recordings for each in steps] == [2, 1]


def test_trimming_frees_an_idle_arena():
    f, x = mt.compile(lambda x: mt.softmax(x, -1).sum()), normal(512, 512)
    mt.trim_memory()
    before, wanted = mt.memory_stats()["in_use"], f(x).item()
    mt.trim_memory()
    assert mt.memory_stats()["in_use"] - before < 1000 and f(x).item() == wanted


def test_changing_a_list_that_was_given_is_refused():
    with pytest.raises(mt.ArgumentError, match="changed a list"):
        mt.compile(lambda cache: cache.append(cache[0] + 1))([mt.ones(1)])


def test_a_tensor_from_a_failed_recording_has_no_values(device, tmp_path):
    kept = []
    with pytest.raises(ZeroDivisionError):
        mt.compile(lambda x: [kept.append(x * 2), 1 / 0])(mt.ones((2, 2)))
    uses = [
        *(mt.exp, repr, mt.Tensor.numpy, mt.Tensor.detach, mt.prepare_linear, mt.compile(mt.exp)),
        lambda t: mt.compile(lambda: t + 1)(),
        lambda t: mt.save(tmp_path / "t.npy", t),
        lambda t: mt.random.normal((2, 2), out=t),
        lambda t: mt.concat([mt.ones((2, 2)), t]),
        lambda t: mt.ones((2, 2)).to("cpu", out=t if device == "cpu" else mt.exp(t)),
        lambda t: mt.distributed.Group().all_reduce([t]),
    ]
    for use in uses:
        with pytest.raises(mt.ArgumentError, match="has no values"):
            use(kept[0])


def test_another_thread_works_as_usual_during_a_recording():
    seen = []

    def other(x):
        seen.append((mt.ones(2) * 2).tolist())
        with pytest.raises(mt.ArgumentError, match="has no values"):
            mt.exp(x)
        seen.append("refused")

    def function(x):
        (thread := threading.Thread(target=other, args=(x,))).start()
        thread.join()
        return x

    mt.compile(function)(mt.ones(2))
    gc.collect()
    assert seen == [[2, 2], "refused"]


def test_threads_share_a_graph(device):
    w = normal(32, 32)
    f, wrong = mt.compile(lambda x: mt.softmax(mt.tanh(x @ w) @ w + x, -1)), []
    inputs = [normal(16, 32, seed=i) for i in range(4)]
    wanted = [f(x).tolist() for x in inputs]

    def work(i):
        with mt.device(device):
            wrong.extend(i for _ in range(25) if f(inputs[i]).tolist() != wanted[i])

    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    [t.start() for t in threads], [t.join() for t in threads]
    assert not wrong


@pytest.mark.linux
def test_a_forked_child_replays_while_the_parent_does(python):
    program = """
        import os, threading, warnings, minitensor as mt
        warnings.simplefilter("ignore")
        w, x = mt.random.normal((256, 256), seed=1), mt.random.normal((64, 256), seed=2)
        f = mt.compile(lambda x: mt.dropout(mt.tanh(x @ w) @ w, 0.0))
        wanted, stop = f(x), []
        thread = threading.Thread(target=lambda: [f(x) for _ in iter(lambda: bool(stop), True)])
        thread.start()
        for _ in range(20):
            if not (child := os.fork()):
                os._exit(int((f(x) != wanted).any()))
            assert os.waitpid(child, 0)[1] == 0
        stop.append(1), thread.join()
    """
    python(program)


def test_a_change_of_threads_is_followed():
    w, x, before = normal(300, 300), normal(300, 300), mt.get_num_threads()
    f = mt.compile(lambda x: x @ x @ w)
    try:
        results = [[mt.set_num_threads(n), f(x)][1] for n in (1, 5, 2)]
    finally:
        mt.set_num_threads(before)
    assert_same(results[1:], results[:2])


def test_tensors_may_cross_between_devices(gpu):
    w = normal(4, 4).to(gpu)
    f = mt.compile(lambda x: (mt.dropout((x + 1).to(gpu) @ w, 0.0).to("cpu") * 2, w.sum()))
    for x in normal(4, 4), normal(4, 4, seed=1):
        assert_close(f(x), (((x + 1).to(gpu) @ w).to("cpu") * 2, w.sum()))


def test_memory_is_reused():
    def function(x):
        for _ in range(20):
            x = mt.cumulative_sum(mt.softmax(x, -1) + 1, axis=0)
        return x.sum()

    x = normal(512, 512)
    mt.reset_peak_memory()
    before = mt.memory_stats()["in_use"]
    mt.compile(function)(x)
    assert mt.memory_stats()["peak"] - before < 2.1 * x.nbytes


def test_the_profiler_shows_the_nodes(python, tmp_path):
    program = """
        import minitensor as mt
        w = mt.ones((8, 8))
        mt.compile(lambda x: mt.relu(x @ w).sum())(mt.ones((9, 8)))
    """
    python(program, MINITENSOR_PROFILE=os.fspath(path := tmp_path / "trace.json"))
    events = json.loads(path.read_text("utf-8"))["traceEvents"]
    assert [e["name"] for e in events if "node" in e.get("args", ())] == ["matmul", "reduce"]
    assert "[1, 9, 8, 8], relu" in events[-2]["args"]["node"]

"""Which arguments, and which of Python's own state, make a compiled function record again."""

import collections
import copy
import functools
import types
import warnings

import pytest
from compiling import Counted, assert_close, assert_same, normal

import minitensor as mt


def test_what_selects_a_recording(device):
    f = Counted(lambda x, k=1: 1 / (x * k))
    x = mt.ones((2, 2))
    calls = [(x,), (x[0],), (x.T,), (x.astype("float64"),), (x, 2), (x, 2.0), (x, 0.0), (x, -0.0)]
    for call in calls * 2:
        assert_same(f(*call), 1 / (call[0] * (*call, 1)[1]))
    assert f.recordings == len(calls)


def test_the_cache_is_bounded():
    f = Counted(lambda x: x + 1, max_recordings=2)
    for size in 1, 2, 1, 3, 1, 2:
        f(mt.ones(size))
    assert f.recordings == 4


SCALE = 1.0


@pytest.mark.filterwarnings("ignore:.*keeps changing")
def test_names_that_lead_elsewhere_make_another_recording():
    global SCALE
    weight, items, settings = mt.ones(1), {"a": [mt.ones(1)]}, types.SimpleNamespace(by=1, other=0)

    class Model:
        factor = 1

        @property
        def scaled(self):
            return self.w * self.factor

        def __call__(self, x):
            return x * self.scaled

    model = Model()
    model.w = mt.ones(1)

    def function(x, k):
        return model(x) * weight * sum(items["a"]) * settings.by * SCALE * k

    f, x = Counted(functools.partial(function, k=1)), mt.ones(1)
    results = [f(x).item()]
    weight = weight * 2
    results.append(f(x).item())
    for change in (
        lambda: items["a"].append(mt.ones(1)),
        lambda: items["a"].__setitem__(0, mt.full(1, 3.0)),
        lambda: setattr(settings, "by", 2),
        lambda: setattr(model, "w", model.w * 2),
        lambda: setattr(Model, "factor", 2),
        lambda: globals().update(SCALE=2.0),
    ):
        change()
        results.append(f(x).item())
    settings.other, SCALE = 1, float("2")
    assert f(x).item() == 128 and f.recordings == 8
    SCALE = 1.0
    assert results == [2**i for i in range(8)]


def test_a_modules_mode_and_parameters_select_the_recording(device):
    model = mt.nn.Sequential(mt.nn.Linear(4, 4), mt.nn.BatchNorm1d(4), mt.nn.Dropout(0.0))
    twin, f, x = copy.deepcopy(model), Counted(model), normal(6, 4)
    changes = [
        lambda m: m.eval(),
        lambda m: m.train(),
        lambda m: m.eval(),
        lambda m: m.load_state_dict({k: v + 1 for k, v in m.state_dict().items()}),
        lambda m: setattr(m[0], "weight", mt.nn.Parameter(normal(4, 4))),
        lambda m: m.append(mt.nn.ReLU()),
    ]
    with mt.no_grad():
        for change in changes:
            change(model), change(twin)
            assert_close(f(x), twin(x))
    assert f.recordings == 4
    assert model[1].num_batches_tracked.item() == 2


def test_a_module_and_a_method_can_be_compiled():
    class Model(mt.nn.Module):
        def __init__(self, value):
            self.w = mt.full(2, value, requires_grad=True)

        @mt.compile
        def forward(self, x):
            return mt.compile(mt.exp)(x) * self.w

    models = mt.compile(Model(2.0)), Model(3.0)
    assert [m(mt.zeros(2))[0].item() for m in models * 2] == [2, 3, 2, 3]
    assert [*models[0].state_dict()] == ["w"]


def test_a_cache_that_the_function_fills_gets_its_values(device):
    state = types.SimpleNamespace(total=None)

    @functools.cache
    def table(n):
        return mt.arange(float(n))[1:]

    def function(x):
        if state.total is None:
            state.total = mt.zeros(2)
        state.total += x * table(3)
        return state.total * 1

    f = Counted(function)
    assert [f(mt.ones(2)).tolist() for _ in range(4)] == [[i, 2 * i] for i in range(1, 5)]
    assert f.recordings == 2


def test_state_in_python_is_right_but_slow(device):
    state, seen = types.SimpleNamespace(h=mt.ones(1), steps=0), []

    def rebinds(x):
        state.h = state.h * x

    def counts(x):
        state.steps += 1
        return x * state.steps

    for function in rebinds, counts, lambda x: seen.append((x, x + 1)):
        f = mt.compile(function)
        with pytest.warns(RuntimeWarning, match="recorded anew"):
            results = [f(mt.full(1, 2.0 + i)) for i in range(4)]
        assert function is not counts or [t.item() for t in results] == [2, 6, 12, 20]
    assert state.h.item() == 120
    assert [(a.item(), b.item()) for a, b in seen] == [(i, i + 1) for i in range(2, 6)]


def test_a_tally_that_nothing_reads_is_no_state():
    calls, counts, shapes, holder = 0, {"n": 0}, [], types.SimpleNamespace(total=0)

    def function(x):
        nonlocal calls
        calls += 1
        counts["n"] += 1
        holder.total += 1
        shapes.append(x.shape)
        return x + 1

    f = mt.compile(function)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for size in 1, 2, 1, 2, 1, 2, 1:
            f(mt.ones(size))
    assert (calls, counts["n"], holder.total, len(shapes)) == (2, 2, 2, 2)


class Stateful:
    def __init__(self):
        self.position, self.first, self.state, self.queue = 0, True, {"t": 0}, [1, 2, 3, 4]

    def moves(self, x):
        position = self.position
        self.position = position + 1
        return x * position

    def begins(self, x):
        if self.first:
            self.first = False
            return x * 100
        return x + 0

    def wraps(self, x):
        self.position += 1
        if self.position == 2:
            self.position = 0
            return x * 7
        return x + 0

    def counts_in_a_dict(self, x):
        self.state["t"] += 1
        return x * self.state["t"]

    def pops(self, x):
        return x * self.queue.pop()

    def grows(self, x):
        self.queue.append(0)
        return x * len(self.queue)

    def adds_an_attribute(self, x):
        self.late = getattr(self, "late", 0) + 1
        return x * self.late


@pytest.mark.filterwarnings("ignore:.*recorded anew")
@pytest.mark.parametrize("name", [name for name in vars(Stateful) if name[0] != "_"])
def test_state_that_the_function_reads_is_followed(name):
    got, wanted, x = mt.compile(getattr(Stateful(), name)), getattr(Stateful(), name), mt.ones(1)
    assert [got(x).item() for _ in range(4)] == [wanted(x).item() for _ in range(4)]


def test_a_function_may_set_a_modules_mode():
    model = mt.nn.Dropout(0.5)
    f = mt.compile(lambda x: model.eval()(x))
    for _ in range(3):
        model.train()
        assert f(mt.ones(64)).min().item() == 1 and not model.training


@pytest.mark.filterwarnings("ignore:.*keeps changing")
def test_rarer_holders_are_followed():
    class Settings(dict):
        by = 1

    queue, flags, settings, holder = collections.deque([1]), {1}, Settings(), Stateful()
    holder.w1 = mt.ones(1)

    def function(x, k=1):
        return x * queue[0] * max(flags) * settings.by * k * getattr(holder, f"w{len(x)}")

    f = mt.compile(function)
    changes = [
        lambda: None,
        lambda: queue.__setitem__(0, 2),
        lambda: flags.symmetric_difference_update({1, 2}),
        lambda: setattr(settings, "by", 2),
        lambda: setattr(function, "__defaults__", (2,)),
        lambda: setattr(holder, "w1", holder.w1 * 2),
    ]
    assert [[change(), f(mt.ones(1)).item()][1] for change in changes] == [1, 2, 4, 8, 16, 32]


def test_a_variable_that_keeps_changing_is_named_as_slow():
    settings = types.SimpleNamespace(by=0)
    f = mt.compile(lambda x: x * settings.by)
    with pytest.warns(RuntimeWarning, match="keeps changing"):
        for settings.by in range(6):
            assert f(mt.ones(1)).item() == settings.by
